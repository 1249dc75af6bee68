// Running one recording through the server, as a live client would send it.

import {slotText} from "./dom.js";
import {failed, Line, RATE} from "./server.js";

const STEP = 0.32 * RATE;

/** What a result means. Two that differ only in confidence or time are the same. */
function gist({status, reason, intent, slots, text}) {
  if (status !== "ok") return `no match (${reason ?? status})`;
  return [intent, ...Object.entries(slots).sort().map(slotText)].filter(Boolean).join(", ") || text.toLowerCase();
}

/** Of a whole recording: its commands or, if it has none, why not. */
export function gists(results) {
  const accepted = results.filter(result => result.status === "ok");
  return (accepted.length ? accepted.map(gist) : [...new Set(results.map(gist))]).join("; ") || "no speech";
}

/** Gives `results`, or else an `error`. */
export async function run(samples, order, signal, onProgress) {
  const line = new Line(), results = [];
  signal.onabort = () => line.close();
  try {
    const verdict = await line.use(order);
    if (verdict.error) return verdict;
    for (let at = 0; at < samples.length + STEP; at += STEP) {
      const reply = await line.request(at < samples.length ? samples.subarray(at, at + STEP) : {eof: 1});
      if (failed(reply)) return reply;
      results.push(...(reply.utterances ?? [reply]).filter(({status}) => status && status !== "no-speech"));
      onProgress(at / (samples.length + STEP));
    }
    return {results};
  } finally {
    line.close();
  }
}
