// Talking to the server. Each socket is told the grammar that the page shows, so no other can be used by mistake.

export const RATE = 16000;
const NO_ANSWER = "The server does not answer, or is full.";

const address = path => Object.assign(new URL(path, location.href), {search: location.search}).href;

/** What the server serves, or else the HTTP `status` of its refusal. */
export async function servedGrammars() {
  const response = await fetch(address("grammars"), {signal: AbortSignal.timeout(10_000)});
  return response.ok ? {described: await response.json()} : {status: response.status};
}

/** A result whose tag has failed has an `error` too, and the stream goes on. */
export const failed = reply => reply.error && !reply.status;

/** A socket on which every request gets one reply, in order. */
export class Line {
  #socket = new WebSocket(address(".").replace("http", "ws"));
  #waiting = [];
  #opened;
  closed = false;

  constructor() {
    this.#opened = new Promise(resolve => {
      this.#socket.onopen = resolve;
      this.#socket.onmessage = event => this.#waiting.shift()?.(JSON.parse(event.data));
      this.#socket.onclose = () => resolve(this.close());
    });
    this.#send({config: {sample_rate: RATE}});
  }

  /** Never rejects: a failure is a reply with `error`, and with `lost` if the socket has closed. */
  request(message) {
    if (this.closed) return Promise.resolve({error: NO_ANSWER, lost: true});
    this.#send(message);
    return new Promise(resolve => this.#waiting.push(resolve));
  }

  use({name, text, suffix, lexicon}) {
    this.#send({config: {grammar: name}});
    return this.request({grammar: text, suffix, lexicon});
  }

  close() {
    this.closed = true;
    this.#socket.close();
    for (const resolve of this.#waiting.splice(0)) resolve({error: NO_ANSWER, lost: true});
  }

  #send(message) {
    this.#opened.then(() => this.closed || this.#socket.send(ArrayBuffer.isView(message) ? message : JSON.stringify(message)));
  }
}

let line, loaded, verdict;

/** Whether this order compiles. */
export function check(order) {
  if (!line || line.closed) [line, loaded] = [new Line(), null];
  if (loaded !== order.key) [loaded, verdict] = [order.key, line.use(order)];
  return verdict;
}

export function ask(order, question) {
  check(order);
  return line.request(question);
}

/** On a socket of its own, so that no other question waits for it. With no order, it is about the served grammar. */
export async function askApart(order, question, signal = {}) {
  const own = new Line();
  signal.onabort = () => own.close();
  if (order) own.use(order);
  const reply = await own.request(question);
  own.close();
  return reply;
}
