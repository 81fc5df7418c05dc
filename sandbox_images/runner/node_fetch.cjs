// Every node loads this first. It sends `fetch` through the proxy, which node 20 has no option for.
"use strict";
const DISPATCHER = Symbol.for("undici.globalDispatcher.1");
const UNDICI = "/usr/share/nodejs/undici"; // Debian's node is built on this copy.

// Loading undici takes longer than most programs do, so it waits until `fetch` looks for its dispatcher.
Object.defineProperty(globalThis, DISPATCHER, {
  configurable: true,
  get() {
    delete globalThis[DISPATCHER];
    if (require("fs").existsSync(UNDICI)) useProxy(require(UNDICI));
    return globalThis[DISPATCHER];
  },
});

function useProxy({ EnvHttpProxyAgent, setGlobalDispatcher }) {
  const { emitWarning } = process;
  process.emitWarning = () => {}; // The agent says on stderr that it is experimental.
  try {
    setGlobalDispatcher(new EnvHttpProxyAgent());
  } finally {
    process.emitWarning = emitWarning;
  }
}
