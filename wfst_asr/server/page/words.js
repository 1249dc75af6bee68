// Looking a word's pronunciation up, and correcting it.

import {button, byId, download, element, latestOnly, offerUndo, removeButton} from "./dom.js";
import {change, draft, on, order} from "./draft.js";
import {ask, askApart} from "./server.js";

const [input, phones, fault] = ["word", "phones", "phones-fault"].map(byId);
const word = () => input.value.trim().toLowerCase();

export function showWord(text) {
  input.value = text;
  lookUp().then(() => phones.focus());
}

const lookUp = latestOnly(async isLatest => {
  const {lexicon} = draft.work, own = Object.hasOwn(lexicon, word()) && lexicon[word()];
  const {error, ways, guessed, language, ipa = []} = own ? {ways: own} : word() ? await ask(order(), {pronounce: input.value}) : {};
  if (!isLatest()) return;
  fault.textContent = error ?? "";
  byId("correction").hidden = !ways;
  phones.value = ways?.join(" | ") ?? "";
  const origin = own ? "Your correction" : !ways?.length ? "It has no pronunciation" : guessed ? "Guessed" : "From the lexicon";
  const inLanguage = language ? `, in ${language}` : "";
  byId("origin").textContent = `${[origin, ...ipa.map(way => `/${way}/`)].join(" ")}${inLanguage}. Put | between ways to say it.`;
});

async function correct(event) {
  event.preventDefault();
  const [corrected, ways] = [word(), phones.value.split("|").map(way => way.trim().replace(/\s+/g, " ")).filter(Boolean)];
  let error;
  for (const way of ways.length ? ways : [""]) error ??= (await ask(order(), {check_phones: way})).error;
  fault.textContent = error ?? "";
  if (error) return;
  change({lexicon: {...draft.work.lexicon, [corrected]: ways}});
  lookUp();
}

function forget(forgotten) {
  const ways = draft.work.lexicon[forgotten];
  offerUndo(`the correction of ${forgotten}`, () => change({lexicon: {...draft.work.lexicon, [forgotten]: ways}}));
  change({lexicon: Object.fromEntries(Object.entries(draft.work.lexicon).filter(([other]) => other !== forgotten))});
  input.focus();
  lookUp();
}

function showCorrections() {
  const entries = Object.entries(draft.work.lexicon);
  byId("save-lexicon").hidden = !entries.length;
  byId("corrections").replaceChildren(...entries.map(([corrected, ways]) => element("li", "bar",
    button(corrected, "link", () => showWord(corrected)),
    element("code", "quiet", ways.join(" | ")),
    element("span", "actions", removeButton("Remove", () => forget(corrected), `Remove the correction of ${corrected}`)))));
}

function insert(phone) {
  if (byId("correction").hidden) return input.focus();
  phones.value = `${phones.value} ${phone}`.trim();
}

async function showKey() {
  const {error, key = {}} = await ask(order(), {phone_key: ""});
  byId("key").replaceChildren(...error ? [element("li", "bad", error)] : Object.entries(key).map(([phone, examples]) => element("li", "",
    button(phone, "small", () => insert(phone), `Add ${phone}`),
    element("span", "", Object.entries(examples).map(([example, way]) => element("div", "", `${example} `, element("code", "", way)))))));
}

/** With the entries that the server has already, so that the file can take the place of its own. */
async function save() {
  const {error, lexicon: served} = await askApart(null, {own_lexicon: ""}), own = draft.work.lexicon;
  fault.textContent = error ? `Nothing was saved, since the server's own entries could not be read. ${error}` : "";
  if (error) return;
  const kept = served.split("\n").filter(line => line && !Object.hasOwn(own, line.trim().split(/\s|\(\d+\)/)[0].toLowerCase()));
  const corrected = Object.entries(own).flatMap(([one, ways]) => ways.map(way => `${one} ${way}`));
  download("corrections.dict", [...kept, ...corrected, ""].join("\n"));
}

on("changed", showCorrections);
input.oninput = lookUp;
byId("correction").onsubmit = correct;
byId("key-box").ontoggle = event => event.target.open && showKey();
byId("save-lexicon").onclick = save;
