// Written for this project, so that no model has learnt it by heart. Any edit changes every published quality figure.

/** Paragraphs, whose line breaks are only this file's. */
const PROSE = `
The ferry was late again, and by the time it rounded the headland the rain had driven everyone into the waiting room.
Marta stood by the radiator with her father's suitcase between her feet. She had not been back to the island in eleven
years. The timetable on the wall was the same one she remembered, with new prices pasted over the old, and the man behind
the counter still sold tickets from a tin box. He looked at her for longer than was polite. "You're the teacher's girl," he
said at last. She admitted that she was. "The roof's gone on the north side," he told her, "but somebody has been feeding
the cat."

A lake in a temperate climate mixes twice a year. In summer the sun warms the surface, and because warm water is less
dense than cold, it floats on the deeper layer and hardly blends with it. Dead algae sink and decay, using up the oxygen
near the bottom. When autumn cools the surface, the difference in density disappears, and a moderate wind is enough to
turn the whole lake over. Water is densest at about 4 degrees Celsius, so in winter the order is reversed: the coldest
water lies on top, just beneath the ice, while fish shelter in the slightly warmer depths. The spring thaw mixes the
layers once more and carries nutrients up into the light.

To make the soup, soften two chopped onions in olive oil over a low heat for ten minutes. Add three cloves of garlic, a
teaspoon of ground cumin and 250 grams of red lentils, and stir until the lentils are coated. Pour in a litre of stock,
bring it to the boil, and simmer with the lid half on for twenty-five minutes. Don't add the lemon juice until the end, or
the lentils will take longer to cook. If the soup is too thick the next day, thin it with a little hot water and taste it
again for salt.

The town council voted seven to four on Tuesday to close the old stone bridge to lorries, after engineers found that two
of its five arches had shifted since the last inspection. Repairs are expected to cost 3.2 million and to take at least
eighteen months. Shopkeepers on the east bank warned that the diversion, which adds nine kilometres to each delivery,
would push up prices. A spokesperson for the council said that buses and ambulances would still be allowed to cross, one
at a time, and that the decision would be reviewed in March.

Why should a promise bind us after the reasons for making it have gone? One answer is that other people arrange their
lives around what we say, and are harmed when we let them down. But this cannot be the whole story, for we feel bound even
by promises to the dead, who can no longer be disappointed. Perhaps the point of promising is precisely to take a decision
out of the hands of our later selves. If I keep my word only when, on reflection, it still seems best, then I have not
really given you anything; I have merely told you what I currently expect to do.

Suppose that there were only finitely many prime numbers. Multiply them all together and add one. The result leaves a
remainder of 1 when it is divided by any prime on the list, so none of them is a factor. Yet every whole number greater
than 1 has at least one prime factor, which contradicts our assumption. Notice that the new number need not be prime
itself. For example, 2 * 3 * 5 * 7 * 11 * 13 + 1 = 30031, which is 59 times 509.

Dear Ms Okafor, thank you for your letter of 14 June about the damp in the back bedroom. I am sorry that nobody came on
the day we agreed. Under section 8 of your lease, the landlord must keep the roof, gutters and outside walls in good
repair, and you will not be charged for this work. A surveyor can visit on Thursday morning or on Friday after two o'clock.
Please let me know which would suit you, and keep the receipts for anything that you have had to replace.

Before the railways, every town kept its own time, setting its clocks to noon when the sun stood highest. A difference of
ten or twelve minutes between two cities mattered little to a traveller who needed two days to get from one to the other.
Trains made it a nuisance, and on a single track it could be deadly. The companies therefore adopted one time along each
line, sent out every morning by telegraph. Many people resented the change, and for some years a few public clocks carried
two minute hands, one for the railway and one for the town.

"Did you turn it off and on again?" "Twice." "And the little green light?" "It's orange now. Is orange bad?" There was a
pause on the line, and the sound of somebody putting down a sandwich. "Orange isn't good," said the technician. "Can you
see a grey cable going into the back? Not the thick one, the other one." "I can see where it would go," said Tom, "if the
dog hadn't got it."

The visitors had most of the ball in the first half but did little with it, and their best chance, a header from six yards,
went straight at the goalkeeper. The match turned just after the hour, when a tired pass across midfield was cut out and
the substitute, who had been on the pitch for barely three minutes, ran clear to score. It was not a pretty win, the coach
agreed afterwards, but in February nobody asks how the points were earned.

When a central bank raises interest rates, borrowing becomes dearer and saving more attractive. Households put off buying
cars and houses, firms shelve plans that no longer pay, and as demand weakens, prices rise more slowly. The trouble is
that these effects take a year or more to arrive. Policy makers are like someone adjusting a shower with a very long pipe:
if they keep turning the tap until the water feels right, they will soon be scalded or frozen.

The quartet's second album is quieter than its first, and better. Where the earlier pieces hurried from one clever idea to
the next, these are content to stay in a single key for minutes at a time, letting the cello carry a tune so plain that it
might be a lullaby. Only the final track, with its recorded birdsong, tries too hard. Listen to the rest late at night,
with the window open, and you may find that you have stopped whatever else you were doing.

A vaccine shows the immune system a harmless part of a germ, so that the body can prepare its defences in advance. Some
white blood cells learn to make antibodies that fit that part, and a few of them survive for decades as memory cells. A
sore arm or a mild fever on the following day is common, and usually passes without treatment.

A cache keeps the results that were used most recently, in the hope that they will be needed again. When it is full, the
entry that has waited longest is thrown away. Here is a small one in Python, followed by a binary search in C and a query
that lists the best customers of the year.
`;

const CODE = `
class RecentCache:
    def __init__(self, capacity):
        self.capacity = capacity
        self.entries = {}

    def get(self, key, compute):
        if key in self.entries:
            value = self.entries.pop(key)
        else:
            value = compute(key)
        self.entries[key] = value
        if len(self.entries) > self.capacity:
            oldest = next(iter(self.entries))
            del self.entries[oldest]
        return value

/* Returns the index of the first reading that is not below the limit. */
size_t first_at_least(const double *readings, size_t count, double limit) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (readings[middle] < limit) low = middle + 1;
        else high = middle;
    }
    return low;
}

SELECT c.name, SUM(o.total) AS spent
FROM customers AS c
JOIN orders AS o ON o.customer_id = c.id
WHERE o.placed_on >= '2024-01-01'
GROUP BY c.name
ORDER BY spent DESC
LIMIT 10;
`;

export const FIXED_TEXT = `${PROSE.trim().replace(/(?<!\n)\n(?!\n)/g, " ")}\n${CODE}`;
