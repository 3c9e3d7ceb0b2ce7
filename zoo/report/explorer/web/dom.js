// Making elements. Strings go in as text nodes, so nothing of the user's is ever read as markup.

export const byId = (id) => document.getElementById(id);

/** `tag` may carry classes, as in "p.note". Children that are null or false are left out. */
export function element(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = Object.assign(document.createElement(name), properties);
  made.classList.add(...classes.filter(Boolean));
  made.append(...children.flat().filter((child) => child != null && child !== false));
  return made;
}

/** Each option's value is its number in `names`. `none` names a first one that stands for no choice. */
export function fillSelect(select, names, none) {
  const options = names.map((name, number) => new Option(name, number));
  select.replaceChildren(...(none ? [new Option(none, "")] : []), ...options);
}

export const numberIn = (input) => (input.value === "" ? null : Number(input.value));

export const definitions = (pairs) =>
  pairs.map(([term, value]) => element("div", {}, element("dt", {}, term), element("dd", {}, value)));
