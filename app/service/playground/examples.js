// Each has the fields of POST /generate. In a chat, `prompt` is the first message.

export const COMPLETIONS = {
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
  "A JSON record": {
    prompt: 'Ann, 31, lives in Oslo: {"name": "Ann", "age": 31, "city": "Oslo"}\nRaj, 45, lives in Delhi:',
    constraints: {
      json_schema: {
        properties: { name: { type: "string" }, age: { type: "integer" }, city: { type: "string" } },
        required: ["name", "age", "city"],
      },
    },
  },
  "A template": {
    prompt: "The film was",
    constraints: { sequence: [{ words: { max: 4 } }, ", but ", { sentences: { max: 1 } }] },
  },
  "Ten allowed words": {
    model: "gpt2-commongen",
    decoding: "beam",
    constraints: { vocabulary: ["a", "the", "is", "on", "in", "cat", "dog", "bed", "sit", "sleep"], inflect: true },
  },
  "Fill a gap": { prompt: "She opened the", suffix: " and read the first page.", constraints: { words: { max: 4 } } },
};

export const CHATS = {
  "Shop copy": {
    prompt: "Describe our merino hiking socks for the online shop.",
    constraints: { include: ["breathable", "lifetime warranty"], exclude: ["perfect"], words: { max: 35 } },
  },
  "A gloomy expert": {
    system: "You are a zoologist. Answer briefly.",
    prompt: "Can penguins fly?",
    constraints: { starts_with: "Sadly,", sentences: { max: 1 } },
  },
  "Three tips": {
    prompt: "How do I prepare for a job interview?",
    constraints: {
      sequence: ["research", "practice", "arrive"].flatMap((word, at) => [at ? "\n- " : "- ", { include: [word], words: { max: 8 } }]),
    },
  },
  "Extract JSON": {
    prompt: "The budget meeting is in room 4 on 14 March 2025, with Ann and Raj. Extract the meeting.",
    constraints: {
      json_schema: {
        properties: { room: { type: "integer" }, date: { type: "string", format: "date" }, people: { type: "array", items: { type: "string" } } },
        required: ["room", "date", "people"],
      },
    },
  },
};
