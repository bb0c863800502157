"""How a teacher's texts begin. Left to itself, a model writes mostly news and forum posts."""

import re

_LISTED = """\
The|The|A|A|She|He|They|We|I|My|Our|You|Your|It was|There was|When I|When she|When the|After the
After a long|Before you|Last night|Last week|Yesterday|This morning|On Saturday|Every morning|In the summer
In winter|One day|Once upon a time|It was a cold|The old man|The little girl|A young woman|A small boy
The children|The dog|The cat|My mother|My father|My friend|My grandmother|She opened the|He walked into the
They sat|We walked|I looked|She smiled and|He picked up the|The sun|The rain|The wind|The weather
The forest|The river|The beach|The kitchen|The garden|The house|The room was|The city|The village|The train
The ship|The street|"I|"We|"You|"What|"Look,"|Dear customer,|Dear|Hi everyone,|Hi there,|Hello,
Thank you for|Thanks for|We are sorry|We apologize|Please|Just a reminder that|I am writing to|Join us
We are pleased to|Welcome to|Introducing the|Meet the new|This lightweight|This beautiful|This stylish
This handmade|This set|This product|Made from|Designed for|Perfect for|Our new|Our team|Whether you|If you
Enjoy|Discover|Located in|This cozy|The hotel|The restaurant|The food was|I bought this|I love this
I have been using|This recipe|Preheat the|Add the|To make the|First,|Step 1:|How to|The best way to
Make sure|Try to|It is important to|Many people|Most|Some|Students|The teacher|In this lesson|Scientists
Researchers|A new study|The human body|Plants|Animals|Birds|Water|The Earth|In physics,|The history of
In the 19th century|The museum|The book|The film|The story|The song|The band|The game|The team|The coach
The company|The project|The meeting|The report|The market|Customers|The doctor|The patient|The software
The app|To install|This function|The new phone|The car|Travel|Our trip|During the|At the|In the|On the
As the|With|For|Today|Tomorrow|Love|Life|Music"""
OPENINGS = re.split(r"[|\n]", _LISTED)
