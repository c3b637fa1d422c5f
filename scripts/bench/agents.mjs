// How to launch each agent against the scripted model.
//   STET_BIN    the stet binary (default build/stet)
//   PEERS_DIR   where package.json was installed
//   PEERS_NODE  the Node that runs the peers, 22.19 or later (default: this one)
//
// launch({ url, home }) gives { command, args, env, files }, with files relative to the home.
// `packages` are the peer's npm packages and `unused` is what its install size leaves out.
// isSideRequest(request) picks out model calls that are not turns, such as making a title.
// Each peer has a second entry, such as `wrap:codex-zed`, in which it runs under `stet wrap`.
import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

export const stetBin = resolve(process.env.STET_BIN ?? 'build/stet');
export const peer = (...path) => resolve(process.env.PEERS_DIR ?? 'peers', 'node_modules', ...path);
/** The files and folders that an agent is made of. */
export const partsOf = ({ packages = [], usesStet }) => [
  ...packages.map((name) => peer(name)),
  ...(usesStet ? [stetBin] : []),
];
export const isInstalled = (name) => partsOf(agents[name]).every(existsSync);

const node = process.env.PEERS_NODE ?? process.execPath;
const PATH = [dirname(node), peer('.bin'), '/usr/bin', '/bin'].join(':');
const platform = `linux-${process.arch}`;
/** A package's build for this platform, wherever npm has put it. */
const nativePart = (owner, name) => [peer(owner, 'node_modules', name), peer(name)].find(existsSync);
const hasNoTools = (request) => request.tools.length === 0;

const codexConfig = (url) => ({
  '.codex/config.toml': `
    model = "gpt-5.5"
    model_provider = "mock"
    check_for_update_on_startup = false
    analytics.enabled = false
    feedback.enabled = false
    otel.metrics_exporter = "none"
    features.plugins = false
    features.apps = false
    [model_providers.mock]
    name = "mock"
    base_url = "${url}/v1"
    wire_api = "responses"
    env_key = "OPENAI_API_KEY"
  `,
});

const claude = (name) => ({
  packages: [name],
  isSideRequest: hasNoTools,
  launch: ({ url }) => ({
    command: node,
    args: [peer(name, 'dist/index.js')],
    env: {
      PATH,
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: 'dummy',
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      DISABLE_TELEMETRY: '1',
      DISABLE_ERROR_REPORTING: '1',
      DISABLE_AUTOUPDATER: '1',
      CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: 'false',
    },
    files: { '.claude/settings.json': { permissions: { defaultMode: 'default' } } },
  }),
});

const geminiSettings = (selectedType) => ({
  security: { auth: { selectedType } },
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
});

const stet = {
  usesStet: true,
  launch: ({ url, home }) => ({
    command: stetBin,
    env: {
      STET_PROVIDER: 'openai-compatible',
      STET_BASE_URL: `${url}/v1`,
      STET_MODEL: 'mock',
      STET_API_KEY: 'dummy',
      STET_DB: join(home, 'stet.db'),
      STET_CONTEXT_WINDOW: '1000000',
    },
  }),
};

const wrapped = (agent) => ({
  ...agent,
  usesStet: true,
  launch(place) {
    const { command, args = [], env, files } = agent.launch(place);
    return {
      command: stetBin,
      args: ['wrap', '--', command, ...args],
      env: { ...env, STET_DB: join(place.home, 'stet.db') },
      files,
    };
  },
});

const peers = {
  'codex-zed': {
    packages: ['@zed-industries/codex-acp'],
    launch: ({ url }) => ({
      command: nativePart('@zed-industries/codex-acp', `@zed-industries/codex-acp-${platform}/bin/codex-acp`),
      env: { OPENAI_API_KEY: 'dummy' },
      files: codexConfig(url),
    }),
  },

  codex: {
    packages: ['@agentclientprotocol/codex-acp'],
    isSideRequest: hasNoTools,
    launch: ({ url }) => ({
      command: node,
      args: [peer('@agentclientprotocol/codex-acp/dist/index.js')],
      env: { PATH, OPENAI_API_KEY: 'dummy' },
      files: codexConfig(url),
    }),
  },

  opencode: {
    packages: ['opencode-ai'],
    unused: /-baseline$|-musl$/,
    isSideRequest: hasNoTools,
    launch: ({ url }) => ({
      command: nativePart('opencode-ai', `opencode-${platform}/bin/opencode`),
      args: ['acp'],
      env: { OPENCODE_DISABLE_MODELS_FETCH: '1', OPENCODE_DISABLE_AUTOUPDATE: '1', OPENCODE_DISABLE_LSP_DOWNLOAD: '1' },
      files: {
        '.config/opencode/opencode.json': {
          model: 'mock/mock',
          enabled_providers: ['mock'],
          autoupdate: false,
          share: 'disabled',
          provider: {
            mock: {
              npm: '@ai-sdk/openai-compatible',
              options: { baseURL: `${url}/v1`, apiKey: 'dummy' },
              models: { mock: { limit: { context: 1_000_000, output: 32_000 } } },
            },
          },
        },
      },
    }),
  },

  'claude-zed': claude('@zed-industries/claude-agent-acp'),

  claude: claude('@agentclientprotocol/claude-agent-acp'),

  gemini: {
    packages: ['@google/gemini-cli'],
    isSideRequest: hasNoTools,
    launch: ({ url }) => ({
      command: node,
      args: [peer('@google/gemini-cli/bundle/gemini.js'), '--acp', '--model', 'gemini-2.5-pro'],
      env: { PATH, GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: 'dummy' },
      files: { '.gemini/settings.json': geminiSettings('gemini-api-key') },
    }),
  },

  qwen: {
    packages: ['@qwen-code/qwen-code'],
    isSideRequest: hasNoTools,
    launch: ({ url }) => ({
      command: node,
      args: [peer('@qwen-code/qwen-code/cli-entry.js'), '--acp'],
      env: { PATH, OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: 'dummy', OPENAI_MODEL: 'mock' },
      files: {
        '.qwen/settings.json': {
          ...geminiSettings('openai'),
          memory: { enableManagedAutoMemory: false, enableManagedAutoDream: false, enableAutoSkill: false },
          ui: { enableFollowupSuggestions: false },
          model: { generationConfig: { contextWindowSize: 1_000_000 } },
        },
      },
    }),
  },

  pi: {
    packages: ['pi-acp', '@earendil-works/pi-coding-agent'],
    launch: ({ url }) => ({
      command: node,
      args: [peer('pi-acp/dist/index.js')],
      env: { PATH, PI_OFFLINE: '1', PI_SKIP_VERSION_CHECK: '1', PI_TELEMETRY: '0' },
      files: {
        '.pi/agent/settings.json': { defaultProvider: 'mock', defaultModel: 'mock', quietStartup: true },
        '.pi/agent/models.json': {
          providers: {
            mock: {
              baseUrl: `${url}/v1`,
              api: 'openai-completions',
              apiKey: 'dummy',
              models: [{ id: 'mock', contextWindow: 1_000_000 }],
            },
          },
        },
      },
    }),
  },
};

export const agents = {
  stet,
  ...peers,
  ...Object.fromEntries(Object.entries(peers).map(([name, agent]) => [`wrap:${name}`, wrapped(agent)])),
};
