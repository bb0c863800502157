// Each is a body of POST /generate.

export const EXAMPLES = {
  "frisbee, caught, dog": {
    model: "gpt2-commongen",
    decoding: "beam",
    constraints: { include: ["frisbee", "caught", "dog"], ordered: true },
  },
  "Winter, never cold": {
    prompt: "The weather is",
    constraints: { include: ["winter", ["lake", "pool"]], exclude: ["cold"] },
  },
  "Any inflection": {
    model: "gpt2-commongen",
    decoding: "beam",
    constraints: { include: ["snow", "drive", "car"], inflect: true },
  },
  "Once upon a what?": { prompt: "Once upon a", constraints: { exclude: ["time", "the"] } },
  "A given ending": { prompt: "On a cold morning", constraints: { include: ["bus"], ends_with: " and went home." } },
  "Exactly nine words": { prompt: "My plan is", constraints: { include: ["garden"], words: { min: 9, max: 9 } } },
  "A pattern": { prompt: "The year was", constraints: { regex: " (19|20)[0-9]{2}\\." } },
  "One of three": {
    prompt: "France: Paris\nItaly: Rome\nSpain: Madrid\nIceland:",
    constraints: { choice: ["Lisbon", "London", "Reykjavik"] },
  },
  "This or that": {
    model: "gpt2-commongen",
    decoding: "beam",
    constraints: { any_of: [{ include: ["cat", "sofa"] }, { include: ["horse", "field"] }] },
  },
};
