// Events name messages by id alone, and the queue keeps no text once a message has finished.
// So the page remembers the text of those that it sent or saw waiting.

import { excerpt } from "./format.js";
import { remember } from "./log.js";

const texts = new Map();
const keyOf = (session, id) => JSON.stringify([session, id]);

export const noteText = (session, id, text) => remember(texts, keyOf(session, id), 5000, () => excerpt(text, 4000));
export const textOf = (session, id) => texts.get(keyOf(session, id));
