// How the results of one recording look.

import {clip, toggle} from "./audio.js";
import {button, element, meaningView} from "./dom.js";

const WHY = {
  "negated": "it was negated",
  "unfinished": "the sentence was unfinished",
  "not in the grammar": "it is not in the grammar",
  "out of range": "the number is out of range",
  "ambiguous": "it is ambiguous",
};

export const clock = seconds => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export function playButton(text, label, samplesOf) {
  const made = button(text, "small play", () => toggle(made, samplesOf()), label);
  made.ariaPressed = "false";
  return made;
}

function resultView(result) {
  if (result.status !== "ok") {
    return element("div", "",
      element("span", "bad", `No match: ${WHY[result.reason] ?? result.reason}.`),
      result.heard && element("span", "quiet", ` It sounded like “${result.heard}”.`),
      (result.readings ?? []).map(reading => meaningView(reading)));
  }
  const words = (result.result ?? []).map(({word, conf}) =>
    element("span", "word", element("span", conf < 0.5 ? "doubtful" : "", word), element("small", "", conf.toFixed(2))));
  return element("div", "", element("div", "words", words), meaningView(result, element("span", "quiet", `confidence ${result.confidence.toFixed(2)}`)));
}

/** Where there are several, each has its time and can be played, and those that were rejected are folded away. */
export function resultsView(results, samples) {
  if (results.length < 2) return [results.length ? resultView(results[0]) : element("p", "quiet", "No speech.")];
  const rows = accepted => results.filter(({status}) => accepted === (status === "ok")).map(result => element("div", "utterance",
    playButton(clock(result.start), `Play from ${clock(result.start)}`, () => clip(samples, result)), resultView(result)));
  const [commands, others] = [rows(true), rows(false)];
  const summary = `${others.length} ${commands.length ? "other " : ""}${others.length > 1 ? "stretches" : "stretch"} of sound matched nothing`;
  const open = !commands.length && others.length < 4;
  return [...commands, ...others.length ? [element("details", {open}, element("summary", "quiet", summary), others)] : []];
}
