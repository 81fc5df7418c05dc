// A stateful node: runs cell after cell in one global scope, and answers each with a line of JSON.
// The inspector's REPL mode allows `await` at the top level, and declaring a name again.
"use strict";
const fs = require("fs");
const inspector = require("inspector");
const Module = require("module");
const net = require("net");
const readline = require("readline");
const util = require("util");
const vm = require("vm");

const VALUE_CHARACTERS = 15000;
const HOOK = Symbol.for("toolbelt.hook");
const session = new inspector.Session();
const base = `${process.cwd()}/[session].js`;
let cells = 0;
let interrupt = () => {};

// Turns the inspector's handle on a value into the value.
function valueOf(remote) {
  let value;
  globalThis[HOOK] = (found) => (value = found);
  const { objectId } = post("Runtime.evaluate", { expression: "globalThis", objectGroup: "cell" }).result;
  post("Runtime.callFunctionOn", {
    objectId,
    functionDeclaration: "function (value) { this[Symbol.for('toolbelt.hook')](value) }",
    arguments: [{ value: remote.value, unserializableValue: remote.unserializableValue, objectId: remote.objectId }],
  });
  return value;
}

function post(method, parameters) {
  let answer;
  session.post(method, parameters, (_, reply) => (answer = reply));
  return answer;
}

function parses(source) {
  try {
    return Boolean(new vm.Script(`async () => {${source}\n}`));
  } catch {
    return false;
  }
}

// The inspector's code has no module loader, so import() is routed through a module that has. Only in code,
// and not in a string or a comment, does a stray @ break the syntax.
function withLoader(source) {
  return source.replace(/(?<![\w$.])import(?=\s*\()/g, (word, at) =>
    parses(`${source.slice(0, at)}@${source.slice(at)}`) ? word : "__toolbeltImport",
  );
}

function evaluate(source) {
  return new Promise((resolve, reject) => {
    interrupt = () => reject("Interrupted");
    const expression = `${withLoader(source)}\n//# sourceURL=cell-${++cells}`;
    globalThis[HOOK] = () =>
      session.post("Runtime.evaluate", { expression, replMode: true, objectGroup: "cell" }, (error, reply) => {
        if (error) reject("Interrupted");
        else resolve(reply);
      });
    vm.runInThisContext("globalThis[Symbol.for('toolbelt.hook')]()", { breakOnSigint: true, filename: __filename });
  });
}

function show(error) {
  const ours = (line) => /^\s+at /.test(line) && (line.includes(__dirname) || /node:|new Promise/.test(line));
  const lines = (typeof error === "string" ? error : util.inspect(error)).split("\n");
  console.error(lines.filter((line) => !ours(line)).join("\n"));
}

function shorten(text) {
  const dropped = text.length - 2 * VALUE_CHARACTERS;
  if (dropped <= 0) return text;
  const gap = `\n[... ${dropped.toLocaleString("en")} characters dropped ...]\n`;
  return text.slice(0, VALUE_CHARACTERS) + gap + text.slice(-VALUE_CHARACTERS);
}

async function runCell(path) {
  try {
    const reply = await evaluate(fs.readFileSync(path, "utf8"));
    if (reply.exceptionDetails) throw valueOf(reply.exceptionDetails.exception);
    const value = valueOf(reply.result);
    return [0, value === undefined ? null : shorten(util.inspect(value))];
  } catch (error) {
    show(error);
    if (/import statement/.test(error?.message)) console.error("Stateful code imports with require() or await import()");
    return [1, null];
  } finally {
    post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
  }
}

exports.serve = async (controlFd, firstPath) => {
  const control = new net.Socket({ fd: controlFd });
  const orders = readline.createInterface({ input: control })[Symbol.asyncIterator]();
  session.connect();
  globalThis.require = Module.createRequire(base);
  new Module(base)._compile("globalThis.__toolbeltImport = (name, options) => import(name, options)", base);
  process.on("SIGINT", () => interrupt());
  process.on("uncaughtException", show);
  for (let path = firstPath; path; path = (await orders.next()).value?.split(" ")[1]) {
    const answer = await runCell(path);
    control.write(`${JSON.stringify(answer)}\n`);
  }
  process.exit();
};
