// A recording's line of labels.jsonl. The server marks it as `wfst-asr evaluate` would.

import {ask} from "./server.js";

const oneOrSeveral = commands => commands.length > 1 ? {commands} : commands[0] ?? {status: "no-match"};
const accepted = results => results.filter(({status}) => status === "ok");

/** A semicolon parts several commands. */
export const typedLabel = said => oneOrSeveral(said.split(";").filter(text => text.trim()).map(text => ({text: text.trim()})));

export const labelOfResults = results =>
  oneOrSeveral(accepted(results).map(({intent, slots, written}) => intent || Object.keys(slots).length ? {intent, slots} : {text: written}));

/** Gives the `mark`, and how many `commands` of the grammar were typed. */
export const markOf = (order, said, results) =>
  ask(order, {mark: {label: typedLabel(said), accepted: accepted(results).map(({intent, slots, text, written}) => ({intent, slots, text, written}))}});
