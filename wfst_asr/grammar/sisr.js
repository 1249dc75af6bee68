// Runs the tags of one parse tree. sisr.py says what comes in. A tag is [op, source or name, value].
(compileIn => {
  const LITERAL = 11, {parse, stringify} = JSON, globalNames = () => Object.keys(globalThis);
  let where = null;

  function check(tags) {
    for (const tag of tags) {
      where = tag[2].slice(0, 2);
      new Function(tag[1]);
    }
    return null;
  }

  // The names that came before SISR 1.0: $, $$ and $rule; and, in Nuance's dialect, bare rules and keys.
  function olderNames(call, file, source) {
    const {rules, meta} = call;
    const assigned = new Set(file.older ? Array.from(source.matchAll(/([\w$]+)\s*[-+*/]?=(?!=)/g), found => found[1]) : []);
    const dressed = (value, about) => {
      if (about === undefined) return undefined;
      const plain = typeof value !== "object", bare = () => value;
      const extras = {SWI_literal: about.text, SWI_spoken: about.text, SWI_meaning: plain ? value : about.text};
      if (plain) Object.assign(extras, {_value: value, toJSON: bare, valueOf: bare, toString: bare});
      return Object.assign(Object.create(extras), plain ? {} : value);
    };
    const isKey = name => file.older && !file.declared.has(name)
      && (assigned.has(name) || name === "SWI_literal" || name === "SWI_spoken");
    const isRule = name => file.older && file.rules.has(name) && !assigned.has(name);
    return new Proxy({}, {
      has: (_, name) => name === "out" || (!file.declared.has(name) && name[0] === "$") || isKey(name) || isRule(name),
      get(_, name) {
        if (typeof name !== "string") return undefined;
        if (name === "out" || name === "$") return call.out;
        if (name === "$$$") return meta.latest();
        if (name[0] === "$") {
          const rule = name.slice(1), value = rule === "$" ? rules.latest() : rules[rule];
          if (rule.length > 1 && rule.endsWith("$")) return meta[rule.slice(0, -1)];
          return source.includes("._value") ? dressed(value, rule === "$" ? meta.latest() : meta[rule]) : value;
        }
        if (isRule(name)) return dressed(rules[name], meta[name]);
        return call.out[name] ?? (name.startsWith("SWI_") ? meta.current().text : meta[name] && dressed(rules[name], meta[name]));
      },
      set(_, name, value) {
        if (name === "out" || name === "$") call.out = value; else call.out[name] = value;
        return true;
      },
    });
  }

  function evaluate(tree, headers) {
    const files = new Map(), results = tree.map(() => ({out: {}, taken: false}));

    function fileNamed(name) {
      if (!files.has(name)) {
        const [, source = "", [, line = 0, older = false, rules = []] = []] = headers.find(tag => tag[2][0] === name) ?? [];
        where = [name, line];
        const declared = new Set(Array.from(source.matchAll(/([\w$]+)\s*=(?!=)|(?:var|function)\s+([\w$]+)/g), found => found[1] ?? found[2]));
        files.set(name, {compile: compileIn(source), older, rules: new Set(rules), declared});
      }
      return files.get(name);
    }

    function run(number) {
      const [, text, steps] = tree[number], call = results[number], children = [];
      const about = words => Object.freeze({text: String(words), value: words});
      const read = child => {
        for (const other of children) if (tree[other][0] === tree[child][0]) results[other].taken = true;
        return child;
      };
      const last = pick => () => (children.length ? pick(read(children.at(-1))) : undefined);
      const value = child => results[child].out, words = child => about(tree[child][1]);
      call.rules = Object.create({latest: last(value)});
      call.meta = Object.create({latest: last(words), current: () => about(text)});

      function step(index) {
        const next = steps[index];
        if (typeof next === "number") {
          run(next);
          children.push(next);
          for (const [object, pick] of [[call.rules, value], [call.meta, words]]) {
            Object.defineProperty(object, tree[next][0], {get: () => pick(read(next)), configurable: true, enumerable: true});
          }
        } else if (next[0] !== LITERAL) {
          where = call.where = next[2];
        } else if (next[1]) {
          call.out = {...(typeof call.out === "object" ? call.out : {}), [next[1]]: next[2]};
        } else {
          call.out = next[2] ?? text;
        }
      }

      const isScript = one => typeof one !== "number" && one[0] !== LITERAL, script = steps.find(isScript);
      if (script) {
        // A rule's tags share one scope, so they become one function.
        const source = steps.map((one, index) => `__step(${index}); {${isScript(one) ? one[1] : ""}\n}`).join("\n");
        const file = fileNamed(script[2][0]), known = globalNames();
        const tags = file.compile(`(function () { with (arguments[0]) return function (__step, rules, meta) {${source}}; })`);
        tags(olderNames(call, file, source)).call(undefined, step, call.rules, call.meta);
        const stray = globalNames().find(name => !known.includes(name));
        if (stray && !files.get(script[2][0]).declared.has(stray)) {
          where = steps.findLast(one => isScript(one) && one[1].includes(stray))?.[2] ?? where;
          throw new ReferenceError(`'${stray}' is not declared; write 'out.${stray}' or 'var ${stray}'`);
        }
      } else {
        steps.forEach((_, index) => step(index));
      }
      if (steps.every(one => typeof one === "number")) call.out = children.length ? value(children.at(-1)) : text;
    }

    run(0);
    return results.map(call => {
      where = call.where ?? where;
      return [call.taken && call !== results[0] ? null : parse(stringify(call.out ?? null, sound) ?? "null"), call.taken];
    });
  }

  // What ECMAScript makes of a mistake must not reach an application as a value.
  function sound(key, value) {
    if (typeof value === "number" ? !Number.isFinite(value) : typeof value === "string" && value.includes("[object Object]")) {
      throw new TypeError(`${key ? `'${key}'` : "out"} came to ${value}; give it a value before adding to it`);
    }
    return value?._value !== undefined && Object.keys(value).length === 1 ? sound(key, value._value) : value;
  }

  const functions = {check, evaluate, where: () => where?.slice(0, 2) ?? null};
  return (name, json) => stringify(functions[name](...parse(json)));
  // Outside the closure, so that a grammar's scripts see their own header and nothing of the above.
})(function () { return new Function(`${arguments[0]}\n; return function () { return eval(arguments[0]); };`)(); })
