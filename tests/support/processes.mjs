// What Linux tells of processes that a test has started.
import { readFileSync, readdirSync, readlinkSync } from 'node:fs';

function unlessGone(read) {
  try {
    return read();
  } catch {
    return '';
  }
}

const readProc = (pid, file) => unlessGone(() => readFileSync(`/proc/${pid}/${file}`, 'utf8'));
const statOf = (pid) => readProc(pid, 'stat').split(') ').at(-1).split(' ');

/** [{ pid, isAlive() }]. The time of birth tells a child from a stranger who was later given its number. */
export function childrenOf(parent) {
  return readProc(parent, `task/${parent}/children`)
    .split(' ')
    .filter(Boolean)
    .map((pid) => {
      const birth = statOf(pid)[19];
      return { pid, isAlive: (now = statOf(pid)) => Boolean(birth) && now[19] === birth && now[0] !== 'Z' };
    });
}

/** The pids of all processes that work in this folder. */
export const processesIn = (folder) =>
  readdirSync('/proc').filter(
    (pid) => /^\d+$/.test(pid) && unlessGone(() => readlinkSync(`/proc/${pid}/cwd`)) === folder,
  );
export const isStopped = (pid) => statOf(pid)[0] === 'T';
export const descriptorsOf = (pid) => readdirSync(`/proc/${pid}/fd`);

export function holdsLockOn(pid, path) {
  const isThatFile = (fd) => unlessGone(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) === path;
  return descriptorsOf(pid).some((fd) => isThatFile(fd) && /^lock:.*FLOCK/m.test(readProc(pid, `fdinfo/${fd}`)));
}

/** Resident memory in MiB, now and at its highest, and the count of open descriptors. */
export function footprintOf(pid) {
  const mebibytes = (field) =>
    Math.round(new RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(readProc(pid, 'status'))[1] / 102.4) / 10;
  return { memory: mebibytes('VmRSS'), peak: mebibytes('VmHWM'), descriptors: descriptorsOf(pid).length };
}
