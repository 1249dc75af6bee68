// Typed sentences, examples, and sentences that sound alike.

import {button, byId, element, latestOnly, meaningView} from "./dom.js";
import {draft, on, order} from "./draft.js";
import {ask, askApart} from "./server.js";

const input = byId("sentence");
let seed = 0, searching = new AbortController();

const answer = (question, send = ask) => draft.verdict?.compiled ? send(order(), question) : {error: "The grammar has yet to compile."};
const remark = (tag, text) => element(tag, {className: "quiet", role: tag === "span" ? "listitem" : null}, text);
const choice = (text, sentence) => element("li", "", button(text, "", () => type(sentence)));

function type(sentence) {
  input.value = sentence;
  input.focus();
  showMeaning();
}

function stopView({words, matched, may_end}) {
  const [said, rest] = [words.slice(0, matched).join(" "), words.slice(matched)];
  return [
    element("p", "", element("span", "good", said), " ", element("mark", "", rest[0] ?? "…"), " ", element("span", "quiet", rest.slice(1).join(" "))),
    element("p", "bad", !rest.length ? "No match: it stops too soon." : may_end ? `No match: the sentence could end before “${rest[0]}”.` : `No match at “${rest[0]}”.`),
  ];
}

const showMeaning = latestOnly(async isLatest => {
  byId("meaning").replaceChildren();
  const reply = input.value.trim() && await answer({parse: input.value});
  if (!isLatest()) return;
  if (!reply || reply.error) return byId("meaning").replaceChildren(...reply ? [remark("p", reply.error)] : []);
  const {words, matched, meanings, expected, expected_count: count} = reply;
  const next = expected.map(word => choice(word, [...words.slice(0, matched), word].join(" ")));
  byId("meaning").replaceChildren(...meanings.length
    ? meanings.map(one => meaningView(one, !Object.keys(one.slots).length && one.tags.map(tag => element("span", "slot", `{${tag}}`))))
    : stopView(reply),
  element("p", "notice", meanings.length > 1 && "These words have more than one meaning."),
  element("ul", "chips", next.length && [remark("span", "Next could come:"), ...next],
    count > next.length && remark("span", `and ${count - next.length} more`)));
});

const showExamples = latestOnly(async isLatest => {
  const {error, examples} = await answer({examples: String(seed)});
  if (isLatest()) byId("examples").replaceChildren(...error ? [remark("span", error)] : examples.map(one => choice(one, one)));
});

/** It can take a minute, so it has a socket of its own, and an edit ends it. */
const showAlikes = latestOnly(async isLatest => {
  searching.abort();
  searching = new AbortController();
  byId("alikes").replaceChildren(remark("li", "Searching…"));
  const {error, pairs = []} = await answer({sound_alikes: ""}, (...asked) => askApart(...asked, searching.signal));
  const rows = pairs.map(([one, other]) => element("li", "notice", `“${one}” and “${other}”`));
  if (isLatest()) byId("alikes").replaceChildren(...rows.length ? rows : [remark("li", error ?? "None that mean different things.")]);
});

input.oninput = showMeaning;
byId("more").onclick = () => showExamples(seed++);
on("changed", () => draft.verdict || [showMeaning, showAlikes].forEach(show => show()));
on("checked", () => [showMeaning, showExamples, showAlikes].forEach(show => show()));
