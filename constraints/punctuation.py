"""The marks and abbreviations that decide where a sentence ends."""

STOPS = (".", "?", "!")
CLOSERS = "\"'”’»)]}"  # may follow a sentence's last stop
LINE_BREAKS = ("\n", "\r")
ABBREVIATIONS = ("Mr.", "Mrs.", "Ms.", "Dr.", "Prof.", "St.", "vs.", "e.g.", "i.e.")  # they end no sentence
# After a.m. or p.m., these are the capitalised words that start no sentence.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
