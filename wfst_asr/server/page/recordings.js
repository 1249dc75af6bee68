// The list of recordings. Whenever the grammar compiles, each runs again, and says if its result has changed.

import {samplesOf, stopPlaying} from "./audio.js";
import {button, byId, download, element, offerUndo, onFilesChosen, removeButton} from "./dom.js";
import {draft, on, order} from "./draft.js";
import {folderOf} from "./folder.js";
import {labelOfResults, markOf, typedLabel} from "./labels.js";
import {clock, playButton, resultsView} from "./results.js";
import {gists, run} from "./runner.js";
import {RATE} from "./server.js";
import {onShelfChanged, shelve, shelved, shelveLabel, unshelve} from "./shelf.js";

export const TEXT_FILE = /\.(txt|lab)$/i;
const LONG_SAMPLES = 20 * RATE, MOST_SAID = 5000;
const CANCELLED = {error: "It was cancelled."};
const recordings = [];
let running = null, lastId = 0, wantsFolder = false;

class Recording {
  ran = null;       // {key, results, error} of the last run
  previous = null;  // the results of the last run that finished
  marked = null;    // {mark, commands}, of those results against what was typed
  isCancelled = false;
  was = null;       // {gist, key}: the gist that the edit with this key changed

  constructor(stored) {
    Object.assign(this, stored);
    if (this.isCancelled) this.ran = CANCELLED;
    this.body = element("div", "");
    this.input = element("input", {
      type: "text", value: this.said, maxLength: MOST_SAID, placeholder: "Type what was said, with ; between commands",
      ariaLabel: `What was said in ${this.name}`, oninput: event => this.#label(event.target.value),
    });
    this.progress = element("progress", {hidden: true, ariaLabel: `Running ${this.name}`});
    this.action = button("", "small", () => this.#cancelOrRetry());
    this.row = element("li", "",
      element("div", "bar",
        playButton("Play", `Play ${this.name}`, () => this.samples),
        element("span", "name", this.name),
        element("span", "quiet", clock(Math.ceil(this.samples.length / RATE))),
        element("span", "actions", this.action, removeButton("Remove", () => this.#remove(), `Remove ${this.name}`))),
      this.progress,
      this.body,
      this.input);
    recordings.unshift(this);
    byId("results").prepend(this.row);
  }

  /** Those of the grammar as it stands. No others are ever shown. */
  get results() {
    return this.isDue ? undefined : this.ran.results;
  }

  get isDue() {
    return !this.isCancelled && (!this.ran || this.ran.key !== draft.key);
  }

  get hasChanged() {
    return Boolean(this.results && this.was?.key === draft.key);
  }

  get isWrong() {
    return Boolean(this.results && this.marked && this.marked.mark !== "right");
  }

  finish(outcome, key) {
    [this.ran, this.marked] = [{...outcome, key}, null];
    if (!outcome.results) return;
    if (this.previous && gists(this.previous) !== gists(outcome.results)) this.was = {gist: gists(this.previous), key};
    this.previous = outcome.results;
    this.#mark();
  }

  /** What the author typed or, failing that, the last result. */
  get label() {
    return this.said.trim() ? typedLabel(this.said) : this.previous && labelOfResults(this.previous);
  }

  show() {
    const isRunning = running?.recording === this, error = !this.isDue && this.ran.error;
    const waiting = isRunning ? "Running…" : draft.verdict?.error && !draft.verdict.lost ? "It runs once the grammar compiles." : "Waiting to run…";
    this.progress.hidden = !isRunning || this.samples.length < LONG_SAMPLES;
    Object.assign(this.action, {hidden: this.progress.hidden && !error, textContent: error ? "Run again" : "Cancel"});
    const state = this.isDue ? waiting : this.marked ?? this.ran;
    if (state === this.shown) return;
    this.shown = state;
    if (this.isDue) this.body.style.minHeight = `${Math.min(this.body.offsetHeight, 100)}px`;  // so that the list does not jump
    else this.body.style.minHeight = "";
    stopPlaying(this.body);
    this.body.replaceChildren(...!this.results ? [element("p", error ? "bad" : "quiet", error ? `No result. ${error}` : waiting)] : [
      ...resultsView(this.results, this.samples),
      element("p", this.hasChanged ? "notice" : "quiet", this.was && `${this.hasChanged ? "Changed. It was" : "Before an earlier edit"}: ${this.was.gist}`),
      element("p", this.isWrong ? "bad" : "good", this.marked && (this.marked.error ?? `${this.isWrong ? "Wrong" : "Right"} for what was said.`)),
      element("p", "notice", this.marked?.commands === 0 && "What you typed is not in the grammar, so it ought to be rejected."),
    ]);
  }

  keep(write = shelve) {
    write(this).catch(() => { byId("partial").textContent = `This browser will not keep ${this.name}. Save it before you leave.`; });
  }

  /** One that is cancelled stays so through edits and reloads. */
  #cancelOrRetry() {
    this.isCancelled = running?.recording === this;
    [this.ran, this.marked] = [this.isCancelled ? CANCELLED : null, null];
    this.keep(shelveLabel);
    this.#interrupt();
  }

  #label(said) {
    this.said = said;
    this.keep(shelveLabel);
    this.#mark();
  }

  async #mark() {
    const {said, results} = this;
    this.marked = null;
    showAll();
    const marked = results && said.trim() ? await markOf(order(), said, results) : null;
    if (said === this.said && results === this.results) this.marked = marked;
    showAll();
  }

  #remove() {
    const {id, name, samples, said} = this;
    offerUndo(name, () => runNext(new Recording({id, name, samples, said}).keep()));
    (this.row.nextSibling?.querySelector("button") ?? byId("listening-title")).focus();
    unshelve(this);
    this.leave();
  }

  leave() {
    recordings.splice(recordings.indexOf(this), 1);
    stopPlaying(this.row);
    this.row.remove();
    this.#interrupt();
  }

  /** With what was typed in another tab. */
  relabel(said) {
    if (said === this.said) return;
    this.said = this.input.value = said;
    this.#mark();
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
    count(one => one.isWrong, "wrong"),
    count(one => !one.results, "with no result yet"),
  ].filter(Boolean).join(", ");
  if (byId("tally").textContent !== tally) byId("tally").textContent = tally;
  if (wantsFolder) saveFolder();
}

/** It waits for the results that are on their way, since they are labels. */
function saveFolder() {
  const untyped = recordings.filter(one => !one.said.trim()), names = some => some.map(({name}) => name).join(", ");
  wantsFolder = !draft.verdict?.error && untyped.some(one => one.isDue);
  byId("save-folder").textContent = wantsFolder ? "Saving once all have run…" : "Save as a folder";
  if (wantsFolder) return;
  download("recordings.zip", ...folderOf(recordings.toReversed()));
  const [older, none] = [untyped.filter(one => !one.results && one.label), untyped.filter(one => !one.label)];
  byId("partial").textContent = [
    older.length && `Labelled with the result from before the last edit: ${names(older)}.`,
    none.length && `Saved with no label, since there is no result and nothing is typed: ${names(none)}.`,
  ].filter(Boolean).join(" ");
}

/** The shortest go first, and a long one makes way for them. */
async function runNext() {
  const [recording] = recordings.filter(one => one.isDue).sort((one, other) => one.samples.length - other.samples.length);
  if (running?.recording.samples.length > LONG_SAMPLES && recording?.samples.length < LONG_SAMPLES) running.controller.abort();
  if (running || !recording || !draft.verdict?.compiled) return showAll();
  const wanted = order(), controller = new AbortController();
  running = {recording, controller, key: wanted.key};
  showAll();
  const outcome = await run(recording.samples, wanted, controller.signal, share => { recording.progress.value = share; });
  if (!controller.signal.aborted) recording.finish(outcome, wanted.key);
  running = null;
  runNext();
  if (recording.isNew && !byId("writing").contains(document.activeElement)) recording.row.scrollIntoView({block: "nearest"});
  recording.isNew = false;
}

export function addRecording(name, samples, said = "") {
  lastId = Math.max(Date.now(), lastId + 1);
  new Recording({id: lastId, name, samples, said, isNew: true}).keep();
  runNext();
}

/** A text file is the transcript of the audio that has its name, or of the only audio. */
export async function addFiles(files) {
  const texts = new Set(files.filter(file => TEXT_FILE.test(file.name))), stem = ({name}) => name.replace(/\.\w+$/, ""), faults = [];
  for (const file of files.filter(one => !texts.has(one))) {
    const text = [...texts].find(one => one.size <= MOST_SAID && (files.length === 2 || stem(one) === stem(file)));
    const said = texts.delete(text) ? (await text.text()).trim().replace(/\s*[\r\n]\s*/g, "; ") : "";
    byId("partial").textContent = `Reading ${file.name}…`;
    await samplesOf(file).then(samples => addRecording(file.name, samples, said), error => faults.push(`${error.message}.`));
  }
  const unused = [...texts].map(({name}) => `${name} is not the transcript of any of these; if it is a grammar, use Open.`);
  byId("partial").textContent = [...faults, ...unused].join(" ");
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
byId("save-folder").onclick = saveFolder;
onShelfChanged((id, stored) => {
  const own = recordings.find(one => one.id === id);
  if (own && stored) own.relabel(stored.said);
  else if (own) own.leave();
  else if (stored) runNext(new Recording(stored));
});
shelved().then(all => runNext(all.forEach(stored => new Recording(stored))));
