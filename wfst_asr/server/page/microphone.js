// Listening. The server finds where each utterance ends, and that stretch of sound becomes a recording.

import {pcm} from "./audio.js";
import {byId} from "./dom.js";
import {draft, on, order} from "./draft.js";
import {addRecording} from "./recordings.js";
import {failed, Line, RATE} from "./server.js";

const KEPT_SECONDS = 60, NEGATION_SECONDS = 2;
const NO_MICROPHONE = {
  NotAllowedError: "The microphone was refused. Allow it for this page, in the browser's or the system's settings.",
  NotFoundError: "This machine has no microphone.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};
const [speak, hearing, message] = ["speak", "hearing", "partial"].map(byId);
let session = null;

class Session {
  line = new Line();
  #blocks = [];
  #first = 0;
  #last = {start: 0, end: 0};
  #speaking = false;
  #context = new AudioContext({sampleRate: RATE});
  #tracks = [];
  #stopped = false;

  async start() {
    if (draft.verdict?.compiled) this.line.use(order());
    else this.line.use({name: draft.name, text: null, lexicon: {}});
    const audio = {channelCount: 1, noiseSuppression: false, echoCancellation: false, autoGainControl: false};
    const microphone = await navigator.mediaDevices.getUserMedia({audio});
    this.#tracks = microphone.getTracks();
    if (this.#stopped) return this.#release();
    this.#tracks[0].onended = () => this.stop("The microphone was unplugged.");
    await this.#context.audioWorklet.addModule(new URL("tap.js", import.meta.url));
    const tap = new AudioWorkletNode(this.#context, "tap", {numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit"});
    tap.port.onmessage = event => this.#stopped || this.#hear(pcm(event.data));
    this.#context.createMediaStreamSource(microphone).connect(tap);
  }

  async stop(why = "") {
    if (this.#stopped) return;
    this.#stopped = true;
    this.#release();
    [session, speak.textContent, hearing.textContent] = [null, "Speak", ""];
    if (why) message.textContent = why;
    speak.classList.remove("live");
    const reply = await this.line.request({eof: 1});
    this.line.close();
    if (failed(reply) && this.#speaking) this.#keep({start: this.#last.end, end: Infinity});
    else this.#keepResults(reply);
  }

  #release() {
    for (const track of this.#tracks) track.stop();
    if (this.#context.state !== "closed") this.#context.close();
  }

  async #hear(block) {
    if (this.#blocks.push(block) * block.length > KEPT_SECONDS * RATE) this.#first += this.#blocks.shift().length;
    const reply = await this.line.request(block);
    if (failed(reply)) return this.stop(`The microphone has stopped. ${reply.error}`);
    this.#speaking = Boolean(reply.speech);
    this.#keepResults(reply);
    if (this.#stopped) return;
    const status = !draft.verdict?.compiled ? "Listening. What you say is kept, and runs once the grammar compiles."
      : reply.partial || (reply.speech ? "Hearing speech…" : "Listening…");
    if (hearing.textContent !== status) hearing.textContent = status;
  }

  #keepResults(reply) {
    for (const result of reply.utterances ?? [reply]) {
      if (!result.status || result.status === "no-speech") continue;
      // A negation and the command after it are one recording, or the command would run again without it.
      const follows = result.reason === "negated" && this.#last.status !== "ok" && this.#last.reason !== "negated"
        && result.start < this.#last.end + NEGATION_SECONDS;
      this.#keep({start: follows && this.#last.end ? this.#last.start : result.start, end: result.end});
      this.#last = result;
    }
  }

  #keep({start, end}) {
    const samples = Int16Array.from(this.#blocks.flatMap(block => [...block]));
    const [low, high] = [start, end].map(seconds => Math.max(Math.round(seconds * RATE) - this.#first, 0));
    addRecording(`spoken ${new Date().toTimeString().slice(0, 8)}`, samples.slice(low, high));
  }
}

speak.onclick = () => {
  if (session) return session.stop();
  const started = session = new Session();
  [speak.textContent, hearing.textContent, message.textContent] = ["Stop", "Opening the microphone…", ""];
  speak.classList.add("live");
  started.start().catch(error => started.stop(
    !navigator.mediaDevices ? "A browser allows the microphone only on localhost or https."
      : NO_MICROPHONE[error.name] ?? `The microphone cannot be used: ${error.message}`));
};
on("checked", verdict => verdict.compiled && session?.line.use(order()));
