// Files follow the transcript, whatever changed them.
import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { stetBin, textOf } from '../support/harness.mjs';
import { seeded } from '../support/random.mjs';
import { treeOf, workspaces } from '../support/trees.mjs';

const project = `mkdir -p src/deep empty locked; echo a > src/a.c; echo b > src/deep/b.c; printf 'x\\0\\377' > blob
  printf 'one\\r\\ntwo' > crlf; echo '#!/bin/sh' > run; chmod 750 run; ln -s src/a.c link; : > nothing
  echo in > locked/in; chmod 555 locked; echo odd > "$(printf 'caf\\351 "\\n')"; echo becomes > becomes`;
const upheaval = `mv src lib; sed -i s/a/A/ lib/a.c; rm NOTES.txt nothing caf*; chmod 644 run; ln -sfn blob link
  printf 'y\\0' >> blob; printf '\\r\\n' >> crlf; rmdir empty; echo was-a-folder > empty; chmod 755 locked; rm -r locked
  rm becomes; mkdir -p becomes/folder; echo new > 'becomes/folder/new file'`;
const own = workspaces["stet's own agent"];
const toolCall = (name, args) => ({ toolCalls: [{ name, arguments: args }] });

for (const [name, workspace] of Object.entries(workspaces)) {
  describe(name, () => {
    for (const isRepository of [false, true])
      test(`undo and redo restore every kind of change, ${isRepository ? 'in' : 'outside'} a repository`, async (t) => {
        const box = await workspace(t);
        box.sh(project);
        if (isRepository) box.commitAll();
        box.write('NOTES.txt', 'untracked');
        const [before, repository] = [box.tree(), isRepository && treeOf(join(box.cwd, '.git'))];
        await box.begin();
        await box.turn(upheaval);
        const after = box.tree();
        const reply = await box.send('/undo');
        assert.deepEqual(box.tree(), before);
        assert.match(reply, /put back:[^]*NOTES\.txt[^]*Files removed:[^]*lib\/a\.c/);
        assert.doesNotMatch(reply, /left alone/);
        await box.restart();
        await box.send('/redo');
        assert.deepEqual(box.tree(), after);
        if (isRepository) assert.deepEqual(treeOf(join(box.cwd, '.git')), repository);
      });

    test('what the user changes between turns stays, the model is told, and --force can be redone', async (t) => {
      const box = await workspace(t);
      box.sh('echo old > a; echo old > b');
      await box.begin();
      await box.turn('echo agent > a; echo agent > b');
      box.sh('echo mine > a; echo mine > c');
      assert.match(await box.send('/undo'), /left alone:\n- .*\/a \(it has changed since\)[^]*--force/);
      assert.equal(box.sh('cat a b c'), 'mine\nold\nmine\n');
      await box.send('/redo');
      await box.send('/undo --force');
      assert.equal(box.sh('cat a b c'), 'old\nold\nmine\n');
      await box.send('/redo');
      assert.equal(box.sh('cat a b c'), 'mine\nagent\nmine\n');

      box.write('b', 'mine too');
      await box.send('/undo');
      await box.send('next');
      const sent = JSON.stringify(box.prompts?.().at(-1) ?? box.model.requests.at(-1).messages);
      assert.match(sent, /did not follow.*\/b \(it has changed since\)/);
    });

    test('in a copy of the folder only the copy changes', async (t) => {
      const box = await workspace(t);
      box.sh('echo old > a');
      await box.begin();
      await box.turn('echo new > a; echo new > b');
      box.sh('cp -a . ../copy');
      await box.restart({ cwd: join(box.root, 'copy') });
      await box.send('/undo');
      assert.equal(box.sh('cat a b ../copy/*'), 'new\nnew\nold\n');
    });

    test('the patch of a session applies, also in reverse', async (t) => {
      const box = await workspace(t);
      box.sh(`${project}; echo n > NOTES.txt; echo f > to-link; git init -q`);
      const asGitSees = () => box.sh('git add -A; git ls-files -s');
      const before = asGitSees();
      await box.begin();
      await box.turn('echo first > first; ln -sf first to-link');
      await box.turn(upheaval);
      const after = asGitSees();
      const patch = `"${stetBin}" sessions diff ${box.sessionId}`;
      box.sh(`${patch} | git apply --reverse`, { stdio: 'pipe' });
      assert.equal(asGitSees(), before);
      box.sh(`${patch} | git apply`, { stdio: 'pipe' });
      assert.equal(asGitSees(), after);

      assert.match(await box.send('/diff'), /^```diff\n[^]*Binary files differ[^]*\n\+A\n/);
      assert.match(await box.send('/diff 1'), /^```diff\ndiff --git a\/first b\/first\nnew file mode 100644\n/);
      assert.doesNotMatch(box.sh(`${patch} --turn 1`), /lib\//);
      const [{ id: messageId }] = await box.client.messages(box.sessionId);
      const { files } = await box.client.request('_stet/session/changes', { sessionId: box.sessionId, messageId });
      assert.deepEqual(files, [
        { path: join(box.cwd, 'first'), change: 'added', kind: 'file' },
        { path: join(box.cwd, 'to-link'), change: 'modified', kind: 'link' },
      ]);
    });
  });
}

test('words that steered a wrapped agent are undone with their whole turn', async (t) => {
  const box = await workspaces['a wrapped agent'](t);
  await box.begin();
  const { client, sessionId } = box;
  client.handlers['_test/run'] = async ({ command }) => {
    await client.request('_session/steering', { sessionId, prompt: [{ type: 'text', text: 'and this' }] });
    return { output: box.sh(command) };
  };
  await box.turn('touch made');
  assert.match(await box.send('/undo'), /before "work"[^]*removed:\n- .*made/);
});

test('an edit and then a formatter are undone together, with the folders that a write made', async (t) => {
  const box = await own(t);
  box.write('a.py', 'x=1\n');
  const before = box.tree();
  await box.begin();
  box.say(toolCall('edit', { path: 'a.py', old_text: '1', new_text: '2' }));
  box.say(toolCall('write', { path: 'new/deep/b.py', content: 'y=1\n' }));
  await box.turn("sed -i 's/=/ = /' a.py new/deep/b.py; chmod +x a.py");
  await box.send('/undo');
  assert.deepEqual(box.tree(), before);
});

test('the caches of a test run go with it, but a build folder that has grown large is left', async (t) => {
  const box = await own(t);
  box.sh('printf "__pycache__/\\nbuild/\\n" > .gitignore');
  const before = box.tree();
  await box.begin();
  await box.turn("mkdir __pycache__; printf '\\0' > __pycache__/a.pyc");
  await box.send('/undo');
  assert.deepEqual(box.tree(), before);
  await box.turn('mkdir build');
  await box.turn('cd build; seq 300 | xargs touch');
  assert.match(await box.send('/undo 2'), /left alone:\n- .*build \(git ignores it, so no copy was kept\)\n\n/);
  assert.equal(readdirSync(join(box.cwd, 'build')).length, 300);
});

test('a file that was written in a large ignored folder goes back, though a command changed it next', async (t) => {
  const box = await own(t);
  box.sh('echo build/ > .gitignore; mkdir build; cd build; seq 300 | xargs touch');
  const before = box.tree();
  await box.begin();
  box.say(toolCall('write', { path: 'build/a', content: 'x\n' }));
  await box.turn('echo y >> build/a');
  await box.turn('echo z >> build/a');
  await box.send('/undo');
  assert.equal(box.read('build/a'), 'x\ny\n');
  assert.doesNotMatch(await box.send('/undo'), /left alone/);
  assert.deepEqual(box.tree(), before);
});

test('--force on the way forward keeps what it replaces for the next undo, and out of the diff', async (t) => {
  const box = await own(t);
  box.write('a', 'old\n');
  await box.begin();
  await box.turn('echo agent > a; echo agent > b');
  await box.send('/undo');
  for (const [move, mine] of [
    ['/redo --force', 'mine\n'],
    ['/restore 4 --force', 'mine too\n'],
  ]) {
    for (const name of 'ab') box.write(name, mine);
    await box.send(move);
    assert.equal(box.sh('cat a b'), 'agent\nagent\n');
    assert.doesNotMatch(await box.send('/diff'), /mine/);
    await box.send('/undo');
    assert.equal(box.sh('cat a b'), mine + mine);
  }
});

test('what a command does as it cleans up after a cancel or a timeout is recorded', async (t) => {
  const box = await own(t);
  const command = "trap 'sleep 0.35; touch late' TERM; touch started; sleep 60 & wait";
  await box.begin();
  const turn = box.turn(command);
  await box.client.until(() => existsSync(join(box.cwd, 'started')));
  await Promise.all([box.client.notify('session/cancel', { sessionId: box.sessionId }), turn]);
  box.say(toolCall('shell', { command: command.replace('late', 'later'), timeout_s: 0.3 }));
  await box.send('again');
  await box.send('/undo 2');
  assert.deepEqual(box.tree(), {});
});

test('what could not be recorded is named and never deleted, and no secret is stored', async (t) => {
  const box = await own(t);
  box.sh('printf "build/\\n*.o\\nlocal.txt\\n" > .gitignore; echo mine > local.txt');
  box.sh('mkdir build; echo kept > build/old; (cd build; seq 200 | xargs touch)');
  box.commitAll();
  await box.begin();
  const first = await box.turn(`truncate -s 10G huge; echo PASSWORD=hunter$((1+1)) > .env; truncate -s 2M a.o
    rm local.txt; mkdir many; (cd many; seq 2001 | xargs touch)`);
  assert.match(first, /Undo does not cover 1 file here that is too large/);
  const second = await box.turn('rm .gitignore; git -c user.name=t -c user.email=t@t commit -qm x --allow-empty');
  assert.doesNotMatch(second, /Undo does not cover/);
  assert.match(await box.send('/diff'), /not shown:[^]*\.env \(it is a protected file/);
  const reply = await box.send('/undo 2');
  for (const named of [
    /huge \(it is over 16 MiB/,
    /a\.o \(git ignores it/,
    /many \(there were too many/,
    /\.git \(commits and checkouts/,
  ])
    assert.match(reply, named);
  assert.equal(
    box.sh('cat local.txt build/old .env; ls many | wc -l; ls huge'),
    'mine\nkept\nPASSWORD=hunter2\n2001\nhuge\n',
  );
  assert.doesNotMatch((await box.run(['export', box.sessionId])).stdout, /hunter2|UEFTU1dPUkQ9/);
});

test('a large repository lends its objects byte for byte, and none of its programs runs', async (t) => {
  const box = await own(t);
  box.sh(`mkdir many; (cd many; seq 2001 | xargs touch); printf 'a\\r\\nb\\r\\n' > crlf.txt; echo plain > plain
    echo secret > coded.rot; echo hidden > hidden; chmod 600 plain; git init -q
    printf '*.txt text=auto\\n*.rot filter=rot\\n' > .gitattributes; git config filter.rot.clean 'tr a-z n-za-m'
    git add -A 2>/dev/null; git update-index --assume-unchanged hidden; echo edited > hidden
    for key in core.fsmonitor filter.rot.clean filter.rot.smudge; do git config $key 'touch ../ran'; done`);
  const before = box.tree();
  await box.begin();
  await box.turn('touch -r plain ../time; echo PLAIN > plain; touch -r ../time plain; rm crlf.txt coded.rot hidden');
  await box.send('/undo');
  assert.deepEqual(box.tree(), before);
  assert.equal(existsSync(join(box.root, 'ran')), false);
});

test('undo does not follow a folder that has become a link, and leaves files outside the workspace', async (t) => {
  const box = await own(t);
  box.sh('mkdir sub ../outside; echo old > sub/a');
  await box.begin();
  box.say(toolCall('write', { path: '../outside/written', content: 'new' }));
  await box.turn('echo new > sub/a');
  box.sh('mv sub/a ../outside/a; rmdir sub; ln -s ../outside sub');
  const reply = await box.send('/undo --force');
  assert.match(reply, /written \(it is outside the workspace\)\n- .*sub\/a \(its folder has become a link\)/);
  assert.equal(box.sh('cat ../outside/*'), 'new\nnew');
});

test('undo keeps what may be the only copy of an unrecorded file, and writes through no hard link', async (t) => {
  const box = await own(t);
  box.sh('echo secret > .env; echo old > a; echo theirs > ../outside');
  await box.begin();
  await box.turn('mv .env settings; ln -f ../outside a');
  assert.match(
    await box.send('/undo'),
    /\.env \(it is gone, and cannot be put back[^]*settings \(it may be the only copy/,
  );
  assert.equal(box.sh('cat settings a ../outside'), 'secret\nold\ntheirs\n');
});

test('--force puts back a folder that a link had replaced, and counts for one session and one undo', async (t) => {
  const box = await own(t);
  box.sh('mkdir src; echo old > src/a; echo old > b');
  const before = box.tree();
  await box.begin();
  await box.turn('mv src real; ln -s real src; echo agent > b');
  box.sh('cp -a . ../copy; echo mine > ../copy/b');
  const cwd = join(box.root, 'copy');
  const { sessionId: fork } = await box.client.request('session/fork', { sessionId: box.sessionId, cwd });
  await box.client.prompt(fork, '/undo --force');
  assert.deepEqual(treeOf(cwd), before);
  for (const move of ['/redo', '/undo']) await box.client.prompt(fork, move);
  assert.equal(box.read('../copy/b'), 'mine\n');
  await box.send('/undo');
  assert.deepEqual(box.tree(), before);
  await box.send('/redo');
  assert.equal(box.read('b'), 'agent\n');
});

test('below the top of a repository the patch applies, and a commit there or in a worktree is named', async (t) => {
  const box = await own(t);
  box.write('sub/a', 'old\n');
  box.commitAll();
  box.sh('git worktree add -q ../other');
  await box.begin();
  await box.restart({ cwd: join(box.cwd, 'sub') });
  await box.turn('echo new > a');
  box.sh(`cd sub; "${stetBin}" sessions diff ${box.sessionId} | git apply --reverse`);
  assert.equal(box.read('sub/a'), 'old\n');
  await box.turn('git -c user.name=t -c user.email=t@t commit -qm x --allow-empty');
  assert.match(await box.send('/undo'), /\/\.git \(commits and checkouts/);
  await box.restart({ cwd: join(box.root, 'other') });
  await box.turn('git -c user.name=t -c user.email=t@t commit -qm x --allow-empty');
  assert.match(await box.send('/undo'), /other\/\.git \(commits and checkouts/);
});

test('what a command did is recorded though it is cancelled, or stet is killed', async (t) => {
  const box = await own(t);
  await box.begin();
  for (const stop of [
    () => box.client.notify('session/cancel', { sessionId: box.sessionId }),
    () => box.client.crash(),
  ]) {
    const notes = box.write('notes', 'mine');
    const turn = box.turn('rm notes; sleep 60').catch(() => {});
    await box.client.until(() => !existsSync(notes));
    await Promise.all([stop(), turn]);
    await box.restart();
    await box.send('/undo');
    assert.equal(box.read('notes'), 'mine');
  }
  assert.deepEqual(readdirSync(`${box.db}-changes`), []);
});

test('a restore that a kill cuts short is reported at the next load, and then finished', async (t) => {
  const box = await own(t);
  box.sh('seq 1000 | xargs touch');
  const before = box.tree();
  await box.begin();
  await box.turn('rm *');
  const undo = box.send('/undo').catch(() => {});
  await box.client.until(() => existsSync(join(box.cwd, '1')));
  await Promise.all([box.client.crash(), undo]);
  const wasCutShort = box.sql("SELECT count(*) FROM sessions WHERE settings LIKE '%restoring%'") === '1';
  assert.equal(/was cut short/.test(textOf((await box.restart()).updates)), wasCutShort);
  assert.equal(/now finished/.test(await box.send('/title')), wasCutShort);
  assert.deepEqual(box.tree(), before);
});

test('restoreFiles answers when the files are back, and later requests wait for it', async (t) => {
  const box = await own(t);
  box.write('a', 'old');
  await box.begin();
  await box.turn('mv a b');
  const { client, sessionId } = box;
  const [{ id: messageId }] = await client.messages(sessionId);
  const [back, forth] = await Promise.all([
    client.request('_stet/session/rewind', { sessionId, messageId, restoreFiles: true }),
    client.request('_stet/session/restore', { sessionId, revision: 4, restoreFiles: true }),
  ]);
  const [a, b] = [join(box.cwd, 'a'), join(box.cwd, 'b')];
  assert.deepEqual(back.files, { restored: [a, b], removed: [b], skipped: [], commands: 1 });
  assert.deepEqual(forth.files, { restored: [a, b], removed: [a], skipped: [], commands: 0 });
});

test('a home folder gets one notice, and `snapshots: false` none', async (t) => {
  const box = await own(t);
  await box.begin();
  await box.restart({ cwd: box.home });
  assert.match(await box.turn('true'), /Undo does not cover what commands do in this session/);
  assert.equal(await box.turn('true'), 'ok');
  box.write('../home/.config/stet/config.json', '{"snapshots": false}');
  await box.restart();
  assert.equal(await box.turn('touch made'), 'ok');
  assert.match(await box.send('/undo'), /ran 1 command, whose effects are not undone\.$/);
  assert.equal(box.read('made'), '');
});

test('a diff has true line numbers, and of a protected file only the changed lines', async (t) => {
  const box = await own(t);
  box.sh('seq 3000 > long; printf "PASSWORD=hunter2\\nPORT=1\\n" > .env');
  await box.begin();
  box.say(toolCall('edit', { path: 'long', old_text: '\n1500\n', new_text: '\nchanged\n' }));
  box.say(toolCall('edit', { path: '.env', old_text: 'PORT=1', new_text: 'PORT=2' }));
  await box.send('edit');
  const shown = [await box.send('/diff')];
  for (const args of [
    ['export', '--format', 'html'],
    ['export', '--format', 'md'],
    ['sessions', 'show'],
  ])
    shown.push((await box.run([...args, box.sessionId])).stdout);
  for (const text of shown) {
    assert.match(text, /@@ -1497,7 \+1497,7 @@[^]*PORT=2|PORT=2[^]*@@ -1497,7 \+1497,7 @@/);
    assert.doesNotMatch(text, /hunter2/);
  }
  assert.doesNotMatch(JSON.stringify(box.client.updates), /hunter2/);
});

// STET_TEST_LONG runs a hundred times as many.
for (let round = 0; round < (process.env.STET_TEST_LONG ? 200 : 2); round++)
  test(`no text of the user's becomes unreachable, whatever is done, undone or killed (${round})`, async (t) => {
    const random = seeded(`undo ${round}`);
    const pick = (list) => list[random(list.length)];
    const box = await own(t);
    const paths = ['a', 'b', 'd', 'd/a', 'd/e', 'd/e/a'];
    const operation = (text) => {
      const [path, other] = [pick(paths), pick(paths)];
      const write = `mkdir -p $(dirname ${path}) && rm -rf ${path} && echo ${text} > ${path}`;
      const others = [
        `rm -rf ${path}`,
        `mv -T ${path} ${other}`,
        `chmod -R 7${random(8)}0 ${path}`,
        `ln -sT nowhere ${path}`,
      ];
      return `{ ${pick([write, write, write, ...others])}; } 2>/dev/null || true`;
    };
    const texts = () => Object.values(box.tree()).flatMap((file) => file.match(/user-\d+/) ?? []);
    const recorded = async () => {
      await box.run(['sessions', 'diff', box.sessionId]);
      const lines = (await box.run(['export', box.sessionId])).stdout.trim().split('\n');
      return lines.map((line) => atob(JSON.parse(line).data ?? '')).join('');
    };
    await box.begin();
    const owed = new Set();
    for (let step = 0; step < 40; step++) {
      const present = texts();
      const choice = random(10);
      if (choice < 3) {
        box.sh(operation(`user-${step}`));
        continue;
      }
      const move = pick(['/undo', '/undo', '/undo 2', '/undo --force', '/redo', '/redo']);
      const action = choice < 6 ? box.turn([1, 2, 3].map(() => operation('agent')).join('\n')) : box.send(move);
      if (random(10)) {
        await action;
      } else {
        await new Promise((resolve) => setTimeout(resolve, random(15)));
        await Promise.all([box.client.crash(), action.catch(() => {})]);
        await box.restart();
        await box.send('/title');
        await box.client.until(
          () =>
            box.sh(`for j in "${box.db}"-changes/*; do [ ! -e "$j" ] || flock -n "$j" true || echo held; done`) === '',
        );
      }
      for (const text of present) if (!texts().includes(text)) owed.add(text);
    }
    const stored = await recorded();
    for (const text of owed) assert.ok(stored.includes(`${text}\n`), `${text} is gone`);
  });
