// Keeps Node busy with varied work, as a server would be: node mixed.js CPU_SECONDS.
'use strict';
const assert = require('assert');
const crypto = require('crypto');
const fs = require('fs');
const path = require('path');
const {Readable, Transform, Writable} = require('stream');
const {pipeline} = require('stream/promises');
const util = require('util');
const zlib = require('zlib');

let seed = 1;
const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
const pick = (items) => items[below(items.length)];
const many = (count, make) => Array.from({length: count}, make);
const source = fs.readFileSync(__filename, 'utf8');
const words = source.match(/[a-z]{3,}/g);

function record(depth) {
  if (depth === 0) return pick([below(1e6) / 7, pick(words), null, true]);
  if (depth % 2) return many(2 + below(4), () => record(depth - 1));
  return Object.fromEntries(many(4, () => [pick(words), record(depth - 1)]));
}

function formula(depth) {
  return depth === 0 ? pick(['x', String(1 + below(9))])
                     : `(${formula(depth - 1)} ${pick('+-*')} ${formula(below(depth))})`;
}

class Parser {
  constructor(text) {
    this.tokens = text.match(/\S/g).reverse();
  }
  operand() {
    const token = this.tokens.pop();
    if (token !== '(') return token === 'x' ? (x) => x : () => Number(token);
    const left = this.operand(), operator = this.tokens.pop(), right = this.operand();
    this.tokens.pop();
    if (operator === '+') return (x) => left(x) + right(x);
    return operator === '-' ? (x) => left(x) - right(x) : (x) => left(x) * right(x);
  }
}

function insert(tree, key) {
  if (!tree) return {key, left: null, right: null};
  return key < tree.key ? {...tree, left: insert(tree.left, key)}
                        : {...tree, right: insert(tree.right, key)};
}

function* inOrder(tree) {
  if (!tree) return;
  yield* inOrder(tree.left);
  yield tree.key;
  yield* inOrder(tree.right);
}

function render(value) {
  if (Array.isArray(value)) return `<ul>${value.map((v) => `<li>${render(v)}</li>`).join('')}</ul>`;
  if (value && typeof value === 'object')
    return Object.entries(value).map(([key, v]) => `<${key}>${render(v)}</${key}>`).join('');
  return String(value).replace(/[aeiou]/g, (letter) => `&#${letter.charCodeAt(0)};`);
}

const routes = {
  api() {
    const value = record(4), copy = JSON.parse(JSON.stringify(value));
    assert.deepStrictEqual(copy, structuredClone(value));
    return util.inspect(copy, {depth: 3});
  },
  page: () => zlib.gzipSync(render(record(5))).toString('base64'),
  calculate() {
    // eslint-disable-next-line no-new-func -- Compiling at run time is part of the workload.
    const text = formula(6), compiled = new Function('x', `return ${text}`);
    const interpreted = new Parser(text).operand();
    return many(300, (_, x) => compiled(x) - interpreted(x)).join();
  },
  index: () => [...inOrder(many(400, () => pick(words) + below(99)).reduce(insert, null))].join(),
  search() {
    const counts = new Map();
    for (const [word] of source.matchAll(new RegExp(`\\w*${pick('aeiost')}\\w*`, 'g')))
      counts.set(word, (counts.get(word) ?? 0) + 1);
    return [...counts].sort((a, b) => b[1] - a[1] || a[0].localeCompare(b[0])).join();
  },
  file() {
    const name = path.resolve(__dirname, pick(fs.readdirSync(__dirname)));
    const text = fs.statSync(name).isFile() ? fs.readFileSync(name) : name;
    return (BigInt(`0x${crypto.createHash('sha512').update(text).digest('hex')}`) ** 20n).toString();
  },
  async upload() {
    const lines = [];
    await pipeline(
        Readable.from(source.split('\n')),
        new Transform({transform: (chunk, _, done) => done(null, chunk.toString('hex'))}),
        new Writable({write: (chunk, _, done) => done(null, lines.push(chunk))}));
    return Buffer.concat(lines).toString();
  },
};

const layers = [
  function log(request, next) {
    request.line = util.format('%s %s', new Date().toISOString(), request.address);
    return next();
  },
  function parse(request, next) {
    request.url = new URL(request.address);
    return next();
  },
  function sign(request, next) {
    request.token = crypto.createHmac('sha256', 'key').update(request.line).digest('hex');
    return next();
  },
  (request) => routes[request.url.pathname.slice(1)](),
];

const serve = (request, layer = 0) => layers[layer](request, () => serve(request, layer + 1));

function cpuSeconds() {
  const {user, system} = process.cpuUsage();
  return (user + system) / 1e6;
}

async function main() {
  while (cpuSeconds() < Number(process.argv[2])) {
    await serve({address: `app://bench/${pick(Object.keys(routes))}?q=${pick(words)}`});
    await new Promise(setImmediate);
  }
}

main();
