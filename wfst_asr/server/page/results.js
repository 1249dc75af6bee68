// How the results of one recording look.

import {clip, toggle} from "./audio.js";
import {button, element, meaningView, slotText} from "./dom.js";
import {draft} from "./draft.js";

const WHY = {
  "negated": "it was negated",
  "unfinished": "the sentence was unfinished",
  "not in the grammar": "it is not in the grammar",
  "out of range": "the number is out of range",
  "ambiguous": "it is ambiguous",
  "unsure": "it is likely, but not sure enough",
};

export const clock = seconds => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export function playButton(text, label, samplesOf) {
  const made = button(text, "small play", () => toggle(made, samplesOf()), label);
  made.ariaPressed = "false";
  return made;
}

function whyNot({reason, heard = ""}) {
  const {wake} = draft.served, mayLackWake = wake && reason === "not in the grammar" && !heard.toLowerCase().startsWith(wake.toLowerCase());
  return mayLackWake ? `it does not start with “${wake}”, or it is not in the grammar` : WHY[reason] ?? reason;
}

/** It was not accepted, so it must not look like a command that was. */
function readingView({intent, slots, text}) {
  const meaning = [intent, ...Object.entries(slots).map(slotText)].filter(Boolean).join(", ");
  return element("p", "quiet reading", `Not accepted, but possible: “${text}”`, meaning && ` (${meaning})`);
}

function resultView(result) {
  if (result.error) return element("div", "bad", `A tag failed: ${result.error}`);
  if (result.status !== "ok") {
    return element("div", "",
      element("span", "bad", `No match: ${whyNot(result)}.`),
      /[^… ]/.test(result.heard ?? "") && element("span", "quiet", ` It sounded like “${result.heard}”.`),
      (result.readings ?? []).map(readingView));
  }
  const words = (result.result ?? []).map(({word, conf}) =>
    element("span", "word", element("span", conf < 0.5 ? "doubtful" : "", word), element("small", "", conf.toFixed(2))));
  return element("div", "",
    element("div", "words", words),
    result.written !== result.text && element("p", "written", element("span", "quiet", "Written: "), result.written),
    meaningView(result, element("span", "quiet", `confidence ${result.confidence.toFixed(2)}`)));
}

/** Where there are several, each has its time and can be played, and those that were like no command are folded away. */
export function resultsView(results, samples) {
  if (results.length < 2) return [results.length ? resultView(results[0]) : element("p", "quiet", "No speech.")];
  const rows = shown => results.filter(({reason}) => shown === !["not in the grammar", "unfinished"].includes(reason)).map(result => element("div", "utterance",
    playButton(clock(result.start), `Play from ${clock(result.start)}`, () => clip(samples, result)), resultView(result)));
  const [commands, others] = [rows(true), rows(false)];
  const summary = `${others.length} ${commands.length ? "other " : ""}${others.length > 1 ? "stretches" : "stretch"} of sound matched nothing`;
  const open = !commands.length && others.length < 4;
  return [...commands, ...others.length ? [element("details", {open}, element("summary", "quiet", summary), others)] : []];
}
