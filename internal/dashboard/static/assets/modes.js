// What the chat panel says of each mode, and the little scene that shows it.

export const MODES = {
  "steer": "Joins the run at its next boundary, with any other steers.",
  "queue": "Joins the run, but only one message at each boundary.",
  "steer-backlog": "Joins the run, and also gets a turn of its own afterwards.",
  "followup": "Waits for the run to end, then gets a turn of its own.",
  "collect": "Waits, then shares one turn with the messages beside it.",
  "interrupt": "Stops the run and goes next.",
};

/** Messages, each with the pause before it in milliseconds. */
export const SCENE = [
  [0, "Plan a week in Lisbon for two, with a day trip to Sintra, a fado night and plenty of time for long lunches by the river."],
  [1100, "Make it five days."],
  [1100, "And we travel by train."],
];
