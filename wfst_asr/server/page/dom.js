// Making elements. Users' text only ever becomes text nodes.

export const byId = id => document.getElementById(id);

export function element(tag, properties, ...content) {
  const made = Object.assign(document.createElement(tag), typeof properties === "string" ? {className: properties} : properties);
  made.append(...content.flat().filter(Boolean));
  return made;
}

export const button = (text, className, onclick, ariaLabel = null) =>
  element("button", {type: "button", className, onclick, ariaLabel}, text);

/** The second click of a double one would land on the button of the item that moves up. */
export const removeButton = (text, remove, ariaLabel = null) => button(text, "small", event => event.detail > 1 || remove(), ariaLabel);

/** Until something else is removed. */
export function offerUndo(what, restore) {
  const undo = () => {
    byId("undo").replaceChildren();
    restore();
  };
  byId("undo").replaceChildren(`Removed ${what}. `, button("Undo", "small", undo));
}

export function download(name, ...parts) {
  const href = URL.createObjectURL(new Blob(parts, {type: "application/octet-stream"}));
  element("a", {href, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Makes the button open the file input, and hands over the files that are chosen. */
export function onFilesChosen(opener, input, take) {
  opener.onclick = () => input.click();
  input.onchange = () => {
    take([...input.files]);
    input.value = "";
  };
}

/** Wraps an async job so that it can tell, by the function it is given, whether a later call has overtaken it. */
export function latestOnly(job) {
  let calls = 0;
  return () => {
    const call = ++calls;
    return job(() => call === calls);
  };
}

export const slotText = ([name, value]) => `${name} = ${typeof value === "string" ? value : JSON.stringify(value)}`;

export const meaningView = ({intent, slots}, ...more) =>
  element("div", "bar", element("span", "intent", intent ?? "ok"),
    Object.entries(slots).map(slot => element("span", "slot", slotText(slot))), ...more);
