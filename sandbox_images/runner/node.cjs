// A node that is started ahead, waits for its order on descriptor 3, and runs a program or a session.
"use strict";
const fs = require("fs");
const Module = require("module");
const vm = require("vm");

const CONTROL_FD = 3;
const MODULE_SYNTAX = /import statement|token 'export'|import\.meta|await is only valid|already been declared/;
const WRAPPER = ["exports", "require", "module", "__filename", "__dirname"];

function runProgram(path) {
  const source = fs.readFileSync(path, "utf8");
  // The program is named as a file in /workspace, so that packages and relative paths resolve from there.
  const filename = `${process.cwd()}/[program].js`;
  process.argv[1] = filename;
  if (/\b(import|export|await)\b/.test(source) && isModule(source)) return runModule(source);
  const main = new Module(".", null);
  Object.assign(main, { filename, path: process.cwd(), paths: Module._nodeModulePaths(process.cwd()) });
  process.mainModule = Module._cache[filename] = main;
  // A tick of its own keeps this file's frames out of stack traces.
  process.nextTick(main._compile.bind(main, source, filename));
}

function isModule(source) {
  try {
    vm.compileFunction(source, WRAPPER);
    return false;
  } catch (error) {
    return MODULE_SYNTAX.test(error.message) || /\bawait\b/.test(source);
  }
}

// Only a real file can import packages. This one removes itself once it has been read.
function runModule(source) {
  const filename = (process.argv[1] = `${process.cwd()}/.program-${process.pid}.mjs`);
  const remove = () => fs.rmSync(filename, { force: true });
  globalThis[Symbol.for("toolbelt.loaded")] = remove;
  process.on("exit", remove);
  globalThis.require = Module.createRequire(filename);
  fs.writeFileSync(filename, `${source}\n\n;import 'data:text/javascript,globalThis[Symbol.for("toolbelt.loaded")]()'`);
  Module.runMain(filename);
}

// Creating the standard streams and formatting a first line take longer than most programs do.
new console.Console(new (require("stream").Writable)({ write() {} })).log("%s", "", { a: [1] }, 1);
for (const stream of [process.stdout, process.stderr]) {
  stream._handle.setBlocking(true); // Or process.exit() would lose what had not fitted in the pipe.
  stream.write("");
}
vm.compileFunction("0");

const order = Buffer.alloc(4096);
fs.writeSync(CONTROL_FD, String(process.pid));
const [mode, path] = order.toString("utf8", 0, fs.readSync(CONTROL_FD, order)).split(" ");
if (mode === "cell") {
  require("./node_session.cjs").serve(CONTROL_FD, path);
} else if (mode) {
  fs.closeSync(CONTROL_FD);
  runProgram(path);
}
