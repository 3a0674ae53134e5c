/*
 * word_lists.c
 *		The words that fake values are made of.
 *
 * A mask picks a word by its position, so any edit here would change results
 * that copies already hold.
 */
#include "postgres.h"

#include "masks/word_lists.h"

/* clang-format off */
static const char *const first_names_array[] = {
	"Aaron", "Abena", "Ada", "Adrian", "Aiko", "Aisha", "Alan", "Alba", "Alice", "Amara",
	"Amir", "Ana", "Anders", "Anika", "Anton", "Arjun", "Astrid", "Aya", "Beatriz", "Ben",
	"Bianca", "Boris", "Bruno", "Camila", "Carl", "Carmen", "Celia", "Chen", "Chloe", "Clara",
	"Colin", "Dalia", "Daniel", "Daria", "David", "Deepa", "Diego", "Dmitri", "Edith", "Elena",
	"Eli", "Emeka", "Emil", "Emma", "Erik", "Esther", "Eva", "Farah", "Felix", "Fiona", "Frank",
	"Freya", "Gabriel", "Gita", "Grace", "Greta", "Hana", "Hassan", "Helen", "Henry", "Hiro",
	"Hugo", "Ida", "Imani", "Ines", "Irene", "Isaac", "Ivan", "Jamal", "Jana", "Jasper", "Jin",
	"Joan", "Jonas", "Jorge", "Julia", "Kai", "Kamala", "Karim", "Kenji", "Kofi", "Lars",
	"Laura", "Leila", "Leo", "Lina", "Lucas", "Lucia", "Malik", "Marco", "Maria", "Marta",
	"Mateo", "Maya", "Mei", "Milan", "Mina", "Nadia", "Naomi", "Nils", "Nina", "Noah", "Nora",
	"Olga", "Omar", "Oscar", "Pablo", "Paula", "Pedro", "Priya", "Rafael", "Ravi", "Rosa",
	"Ruth", "Samir", "Sara", "Simon", "Sofia", "Tariq", "Tessa", "Theo", "Tomas", "Uma", "Vera",
	"Victor", "Wei", "Yara", "Zoe",
};

static const char *const last_names_array[] = {
	"Abbott", "Acosta", "Adeyemi", "Ahmed", "Alvarez", "Andersen", "Arnold", "Baker",
	"Banerjee", "Barros", "Becker", "Bennett", "Berg", "Bianchi", "Bishop", "Blanco", "Brandt",
	"Brooks", "Campbell", "Cardoso", "Carter", "Castillo", "Chandra", "Chang", "Choi", "Clarke",
	"Cohen", "Conti", "Costa", "Cruz", "Dalton", "Demir", "Diallo", "Dixon", "Doyle", "Dubois",
	"Duran", "Eriksen", "Evans", "Farouk", "Ferrari", "Fischer", "Fleming", "Flores", "Foster",
	"Fujita", "Garcia", "Gibson", "Gomez", "Graham", "Gupta", "Haddad", "Hansen", "Harper",
	"Hayes", "Herrera", "Hoffman", "Holm", "Horvat", "Huang", "Hughes", "Ibrahim", "Ito",
	"Ivanov", "Jansen", "Jensen", "Joshi", "Kaplan", "Kato", "Keller", "Kelly", "Khan", "Kim",
	"Kovacs", "Kowalski", "Kumar", "Lambert", "Larsen", "Laurent", "Lima", "Lindgren", "Lopez",
	"Marino", "Mason", "Mendes", "Mensah", "Meyer", "Molina", "Moreau", "Mori", "Murphy",
	"Nair", "Nakamura", "Navarro", "Nguyen", "Nielsen", "Novak", "Okafor", "Olsen", "Ortega",
	"Osei", "Palmer", "Park", "Patel", "Pereira", "Petrov", "Popescu", "Quinn", "Rahman",
	"Ramos", "Reyes", "Richter", "Rossi", "Santos", "Sato", "Schmidt", "Shah", "Silva", "Singh",
	"Suzuki", "Tanaka", "Torres", "Tran", "Vargas", "Wagner", "Walsh", "Yilmaz", "Zhang",
};

static const char *const place_stems_array[] = {
	"Alder", "Amber", "Apple", "Ash", "Aspen", "Barley", "Beacon", "Birch", "Bramble", "Briar",
	"Cedar", "Cherry", "Cinder", "Clay", "Clover", "Copper", "Crane", "Dove", "Eagle", "Elder",
	"Elm", "Fallow", "Fern", "Finch", "Flint", "Fox", "Glen", "Granite", "Hazel", "Heather",
	"Heron", "Holly", "Iron", "Ivy", "Juniper", "Lark", "Laurel", "Linden", "Maple", "Marble",
	"Meadow", "Mill", "Moss", "Oak", "Otter", "Pebble", "Pine", "Plover", "Quarry", "Raven",
	"Reed", "Robin", "Rowan", "Rush", "Sage", "Silver", "Slate", "Sparrow", "Stone", "Swan",
	"Thistle", "Thorn", "Willow", "Wren",
};

static const char *const place_endings_array[] = {
	"bank", "bourne", "bridge", "brook", "bury", "cliff", "combe", "crest", "croft", "cross",
	"dale", "field", "ford", "gate", "grove", "haven", "hollow", "holm", "hurst", "mere",
	"mont", "moor", "mouth", "point", "port", "ridge", "shore", "side", "stead", "vale", "wick",
	"worth",
};

static const char *const street_kinds_array[] = {
	"Avenue", "Close", "Court", "Drive", "Lane", "Road", "Street", "Way",
};

static const char *const company_trades_array[] = {
	"Analytics", "Bakery", "Builders", "Consulting", "Design", "Energy", "Foods", "Freight",
	"Insurance", "Labs", "Media", "Motors", "Printing", "Software", "Textiles", "Trading",
};

static const char *const company_forms_array[] = {
	"Co", "Group", "Inc", "Ltd",
};

static const char *const filler_words_array[] = {
	"a", "about", "above", "across", "after", "again", "along", "and", "answer", "around",
	"autumn", "basket", "before", "behind", "below", "beside", "between", "blue", "branch",
	"bridge", "bright", "calm", "candle", "carry", "circle", "cloud", "corner", "count",
	"distant", "door", "early", "evening", "every", "field", "find", "follow", "forest", "from",
	"garden", "gather", "gentle", "green", "harbor", "here", "hill", "in", "island", "keep",
	"ladder", "lantern", "late", "leaf", "letter", "light", "listen", "little", "long",
	"market", "meadow", "measure", "morning", "mountain", "narrow", "near", "never", "north",
	"number", "of", "often", "on", "open", "orange", "over", "paper", "path", "pattern",
	"pebble", "picture", "plain", "quiet", "rain", "reach", "return", "river", "round", "sail",
	"season", "shadow", "shore", "signal", "silver", "simple", "slow", "small", "soft", "soon",
	"south", "spring", "steady", "stone", "story", "summer", "table", "the", "there", "thread",
	"through", "to", "today", "together", "toward", "travel", "turn", "under", "until",
	"valley", "village", "wait", "walk", "warm", "water", "wheel", "while", "wide", "wind",
	"window", "winter", "with", "yellow",
};
/* clang-format on */

const WordList first_names = {first_names_array, lengthof(first_names_array)};
const WordList last_names = {last_names_array, lengthof(last_names_array)};
const WordList place_stems = {place_stems_array, lengthof(place_stems_array)};
const WordList place_endings = {place_endings_array, lengthof(place_endings_array)};
const WordList street_kinds = {street_kinds_array, lengthof(street_kinds_array)};
const WordList company_trades = {company_trades_array, lengthof(company_trades_array)};
const WordList company_forms = {company_forms_array, lengthof(company_forms_array)};
const WordList filler_words = {filler_words_array, lengthof(filler_words_array)};
