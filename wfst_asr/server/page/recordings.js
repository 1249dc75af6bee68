// The list of recordings. Whenever the grammar compiles, each runs again, and says if its result has changed.

import {samplesOf} from "./audio.js";
import {button, byId, download, element, onFilesChosen} from "./dom.js";
import {draft, on, order} from "./draft.js";
import {folderOf} from "./folder.js";
import {clock, playButton, resultsView} from "./results.js";
import {gists, run} from "./runner.js";
import {RATE} from "./server.js";
import {shelve, shelved, unshelve} from "./shelf.js";

const recordings = [];
let running = null, lastId = 0;

class Recording {
  ran = null;       // {key, results, isRight, isOutside, error} of the last run
  previous = null;  // the gist of the last run that finished
  was = null;       // {gist, key}: the gist that the edit with this key changed

  constructor(stored) {
    Object.assign(this, stored);
    this.body = element("div", "");
    this.progress = element("progress", {hidden: true, ariaLabel: `Running ${this.name}`});
    this.action = button("", "small", () => this.#cancelOrRetry());
    this.row = element("li", "",
      element("div", "bar",
        playButton("Play", `Play ${this.name}`, () => this.samples),
        element("span", "name", this.name),
        element("span", "quiet", clock(Math.ceil(this.samples.length / RATE))),
        element("span", "actions", this.action, button("Remove", "small", () => this.#remove(), `Remove ${this.name}`))),
      this.progress,
      this.body,
      element("input", {
        type: "text", value: this.said, maxLength: 1000, placeholder: "Type what was said, to have it checked",
        ariaLabel: `What was said in ${this.name}`, oninput: event => this.#label(event.target.value),
        onchange: () => this.#rerun(),
      }));
    recordings.unshift(this);
    byId("results").prepend(this.row);
  }

  /** Those of the grammar as it stands. No others are ever shown. */
  get results() {
    return this.isDue ? undefined : this.ran.results;
  }

  get isDue() {
    return !this.ran || this.ran.key !== draft.key;
  }

  get hasChanged() {
    return Boolean(this.results && this.was?.key === draft.key);
  }

  finish(outcome, key) {
    this.ran = {...outcome, key};
    if (!outcome.results) return;
    if (this.previous && this.previous !== gists(outcome.results)) this.was = {gist: this.previous, key};
    this.previous = gists(outcome.results);
  }

  show() {
    const isRunning = running?.recording === this, error = !this.isDue && this.ran.error;
    const waiting = isRunning ? "Running…" : draft.verdict?.error && !draft.verdict.lost ? "It runs once the grammar compiles." : "Waiting to run…";
    this.progress.hidden = !isRunning || this.samples.length < 20 * RATE;
    Object.assign(this.action, {hidden: this.progress.hidden && !error, textContent: error ? "Run again" : "Cancel"});
    const state = this.isDue ? waiting : this.ran;
    if (state === this.shown) return;
    this.shown = state;
    if (this.isDue) this.body.style.minHeight = `${Math.min(this.body.offsetHeight, 100)}px`;  // so that the list does not jump
    else this.body.style.minHeight = "";
    this.body.replaceChildren(...!this.results ? [element("p", error ? "bad" : "quiet", error ? `No result. ${error}` : waiting)] : [
      ...resultsView(this.results, this.samples),
      element("p", this.hasChanged ? "notice" : "quiet", this.was && `${this.hasChanged ? "Changed. It was" : "Before an earlier edit"}: ${this.was.gist}`),
      element("p", this.ran.isRight ? "good" : "bad", "isRight" in this.ran && (this.ran.isRight ? "Right for what was said." : "Wrong for what was said.")),
      element("p", "notice", this.ran.isOutside && "What you typed is not in the grammar, so it ought to be rejected."),
    ]);
  }

  keep() {
    shelve(this).catch(() => { byId("partial").textContent = `This browser will not keep ${this.name}. Save it before you leave.`; });
  }

  #cancelOrRetry() {
    this.ran = running?.recording === this ? {key: draft.key, error: "It was cancelled."} : null;
    this.#interrupt();
  }

  #label(said) {
    this.said = said;
    this.keep();
  }

  #rerun() {
    this.ran = null;
    this.#interrupt();
  }

  #remove() {
    recordings.splice(recordings.indexOf(this), 1);
    (this.row.nextSibling?.querySelector("button") ?? byId("listening-title")).focus();
    this.row.remove();
    unshelve(this);
    this.#interrupt();
  }

  #interrupt() {
    if (running?.recording === this) running.controller.abort();
    runNext();
  }
}

function showAll() {
  for (const recording of recordings) recording.show();
  const count = (test, what) => recordings.some(test) && `${recordings.filter(test).length} ${what}`;
  byId("save-folder").hidden = !recordings.length;
  const tally = !recordings.length ? "Speak, or drop audio files anywhere. They stay in this browser, and run again after each edit." : [
    count(one => one.results?.some(({status}) => status === "ok"), "matched"),
    count(one => one.results?.every(({status}) => status !== "ok"), "did not match"),
    count(one => one.hasChanged, "changed"),
    count(one => one.results && one.ran.isRight === false, "wrong"),
    count(one => !one.results, "with no result yet"),
  ].filter(Boolean).join(", ");
  if (byId("tally").textContent !== tally) byId("tally").textContent = tally;
}

/** The shortest go first, so that a long one does not keep the rest waiting. */
async function runNext() {
  const [recording] = recordings.filter(one => one.isDue).sort((one, other) => one.samples.length - other.samples.length);
  if (running || !recording || !draft.verdict?.compiled) return showAll();
  const wanted = order(), controller = new AbortController();
  running = {recording, controller, key: wanted.key};
  showAll();
  const outcome = await run(recording, wanted, controller.signal, share => { recording.progress.value = share; });
  if (!controller.signal.aborted) recording.finish(outcome, wanted.key);
  running = null;
  runNext();
  if (recording.isNew && !byId("writing").contains(document.activeElement)) recording.row.scrollIntoView({block: "nearest"});
  recording.isNew = false;
}

export function addRecording(name, samples) {
  lastId = Math.max(Date.now(), lastId + 1);
  new Recording({id: lastId, name, samples, said: "", isNew: true}).keep();
  runNext();
}

export async function addFiles(files) {
  const faults = [];
  for (const file of files) await samplesOf(file).then(samples => addRecording(file.name, samples), error => faults.push(error.message));
  byId("partial").textContent = faults.join(" ");
}

on("changed", () => {
  if (running && running.key !== draft.key) running.controller.abort();
  showAll();
});
on("checked", () => {
  for (const recording of recordings) if (recording.ran?.lost) recording.ran = null;
  runNext();
});
onFilesChosen(byId("add"), byId("file"), addFiles);
byId("save-folder").onclick = () => download("recordings.zip", ...folderOf(recordings.toReversed()));
shelved().then(all => runNext(all.forEach(stored => new Recording(stored))));
