/** The pins are learnt from these. */
export const EARLIER_PROMPTS = [
  "Explain to a child why the sea is salty.",
  "Write a SQL query that lists the customers who ordered nothing last year, and explain it.",
  "Draft a polite letter to a landlord about a broken heater.",
  "A train covers 210 km in 2.5 hours. Work out its speed, step by step.",
];

/** The hit rates are measured on these. */
export const PROMPTS = [
  "Tell a story about a lighthouse keeper who is afraid of the dark.",
  "Write a Python function that merges two sorted lists, with comments.",
  "What are the arguments for and against a four-day working week?",
  "Beschreibe, wie man Brot mit Sauerteig backt.",
];
