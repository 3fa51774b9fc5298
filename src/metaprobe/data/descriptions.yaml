# What each task of the catalogue asks, for the report.
ps-role: Which role does a preposition's object play in the scene?
ps-func: Which meaning does a preposition itself carry?
pos: Which part of speech is a word?
trec-6: Which of six kinds of answer does a question ask for?
trec-50: Which of fifty kinds of answer does a question ask for?
atis: What does a request about air travel want?
conll04: Which relation holds between two entities in a news sentence?
scierc-ner: Which kind of scientific entity is a phrase?
scierc-rel: Which relation holds between two scientific entities?
semeval: Which relation holds between two nouns?
sst2: Is a sentence from a film review positive or negative?
sst2-unseen: Is a sentence from a film review positive or negative?
truth: Is a statement of a city's country true?
truth-negated: Is a negated statement of a city's country true?
truth-spanish: Is a translation of a Spanish word true?
truth-larger: Is a comparison of two numbers true?
places: Where on Earth is a named place?
digits: Which digit does an 8 × 8 image show? Its pixels are the vector.
demo-subject: Is the subject singular or plural? That decides whether “is” or “are” comes next.
demo-other-noun: Is the last noun singular or plural? That should have no effect on the verb.
demo-senses: Does a preposition mark a time, place, means, topic or cause?
demo-requests: Is a customer's message about a refund, delivery, account or fault?
demo-styles: Is a customer's message about a refund, delivery, account or fault?
indirect-object: Which of two people receives something? The corrupt text has the other one give it.
indirect-object-names: Which of two people receives something? The corrupt text has three other names.
capitals: What is a country's capital? The corrupt text names another country.
