/*
 * column_topic.c
 *		Guesses from its name what a column holds.
 *
 * A name is split into words, whether it is written first_name, firstName or
 * "First Name".  The first topic that has one of its words wins.  A wrong guess
 * should hide too much, so the harmless words are few and must end the name.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "masks/column_topic.h"

/* clang-format off */
static const Topic topics[] = {
	{TOPIC_PRIVATE, "sensitive", NULL,
	 "gender sex ~ethnic race ~religio ~nationality ~citizenship ~marital ~sexual ~political"
	 " ~disabilit ~pregnan ~diagnos ~allerg ~medicat ~prescription ~symptom bloodtype"
	 " bloodgroup hiv icd smoker veteran ~criminal ~biometric"
	 " ~treatment ~medical health immigration visastatus workpermit unionmember sick"},
	{TOPIC_HARMLESS, NULL, NULL,
	 "type$ kind$ status$ format$ method$ provider$ version$ algorithm$ count$ attempts$ mode$"
	 " verified$ confirmed$ enabled$ required$ brand$ countrycode$ currencycode$ languagecode$"
	 " statuscode$ errorcode$ isocode$ statecode$ regioncode$ responsecode$ exitcode$"
	 " reasoncode$ phonecode$ dialcode$ linenumber$ lineno$ pagenumber$ versionnumber$ seqno$"
	 " sequencenumber$"},
	{TOPIC_IDENTIFIER, "a secret", "pseudonym",
	 "~password ~passwd ~passphrase ~passcode pass pwd pw ~secret ~token ~credential apikey"
	 " accesskey privatekey sessionkey sessionid authkey licensekey encryptionkey salt hash digest"
	 " otp totp mfa pin cvv cvc nonce cookie jwt ~signature verificationcode resetcode accesscode"
	 " authcode invitecode recoverycode backupcode confirmationcode securitycode securityanswer"
	 " doorcode gatecode sharekey linkkey"},
	{TOPIC_IDENTIFIER, "a card number", "fake_card", "cardnumber cardno cardnum creditcard ccnumber ccnum pan"},
	{TOPIC_IDENTIFIER, "a personal number", "scramble",
	 "ssn sin nino socialsecurity nationalid nationalinsurance taxid taxnumber tin ein vatid"
	 " vatnumber ~passport licensenumber licencenumber driverslicense licenseplate iban bic swift"
	 " accountnumber accountno acctno acctnum bankaccount routingnumber sortcode cpf aadhaar mrn"
	 " policynumber idnumber idcard imei vin deviceid lastfour cardlast last$ idno nhs routing$"
	 " loyaltycard loyaltynumber macaddress cardexp cardexpiry expmonth expyear housenumber"},
	{TOPIC_TEXT, "an email address", "fake_email", "~email mail$ mailaddress eml fromaddress toaddress replyto bcc"},
	{TOPIC_IDENTIFIER, "a telephone number", "fake_phone", "~phone mobile cell tel telno fax msisdn whatsapp fromnumber tonumber callerid"},
	{TOPIC_IDENTIFIER, "an IP address", "fake_ip", "ip ipv ipaddr ipaddress remoteaddr remoteaddress clientaddr"},
	{TOPIC_BIRTH, "a date of birth or death", "scramble", "~birth dob born bday ~death deceased"},
	{TOPIC_PRIVATE, "pay, or a measure of a person", NULL,
	 "~salary ~salaries wage income ~compensation payrate hourlyrate creditscore age bmi bonus pay$"},
	{TOPIC_PRIVATE, "a position", NULL, "lat latitude lon lng long$ longitude coordinates coords geohash gps"},
	{TOPIC_REFERENCE, "review: may be an ID in another system", "pseudonym", "id$ uuid$ guid$"},
	{TOPIC_TEXT, "a user name", "fake_username", "~username login logon handle nick nickname screenname createdby updatedby modifiedby"},
	{TOPIC_TEXT, "a first name", "fake_first_name", "~firstname ~givenname ~forename ~middlename fname firstnm"},
	{TOPIC_TEXT, "a last name", "fake_last_name", "~lastname ~familyname ~surname ~maidenname lname lastnm"},
	{TOPIC_TEXT, "a company", "fake_company", "company$ companyname employer employername organization$ organisation$ orgname businessname bankname"},
	{TOPIC_TEXT, "a person's name", "fake_name",
	 "~fullname ~displayname legalname realname contactname customername custname clientname"
	 " recipientname recipient$ sendername ownername holdername cardholder authorname billingname"
	 " shippingname shipname patientname employeename guestname nameoncard emergencycontact$"},
	{TOPIC_IDENTIFIER, "a postal code", "scramble", "zip zipcode postcode postalcode postal$ plz"},
	{TOPIC_TEXT, "a town", "fake_city", "city town suburb"},
	{TOPIC_HARMLESS, NULL, NULL,
	 "country$ state$ region$ province$ currency$ locale$ language$ lang$ timezone$ tz$ unit$ uom$"
	 " color$ colour$ size$ sku$ role$ plan$ tier$ level$ priority$ severity$ category$ channel$"
	 " stage$ visibility$ theme$ action$ platform$ carrier$ environment$"},
	{TOPIC_TEXT, "an address", "fake_street", "~street address addr addressline"},
	{TOPIC_TEXT, "free text", "fake_text",
	 "note comment description descr body message content bio biography summary subject remark"
	 " feedback reason text review instruction answer question about"},
};

static const Topic unknown_topic = {TOPIC_UNKNOWN};
static const Topic session_topic = {TOPIC_TEXT, "may let someone in", "pseudonym"};
static const Topic private_topic = {TOPIC_PRIVATE, "review: in a sensitive table"};

/* In these tables, by the last word of their names, a "name" is of a person or a company. */
static const char people_tables[] =
	"user$ customer$ client$ person$ people$ employee$ staff$ contact$ member$ patient$ student$"
	" author$ profile$ lead$ guest$ driver$ doctor$ candidate$ subscriber$ admin$ account$ agent$";
static const char company_tables[] =
	"company$ companies$ organization$ organisation$ org$ vendor$ supplier$ tenant$ merchant$";

/* These describe what is on offer, so their labels are public. */
static const char catalog_tables[] =
	"product$ category$ categories$ country$ countries$ currency$ currencies$ language$ plan$ role$"
	" permission$ status$ statuses$ type$ brand$ unit$ region$ feature$ migration$ department$";
static const char label_columns[] = "name$ title$ label$ slug$ code$ key$ symbol$ description$ iso$";

/* In these, a number can be as private as a text. */
static const char private_tables[] =
	"payslip$ payroll$ salaries$ card$ bankaccount$ patient$ labresult$ vital$ medicalrecord$";

/* The whole names of what migration tools keep.  Masked, they would have a copy migrated again. */
static const char *const migration_tables[] = {
	"SequelizeMeta", "__EFMigrationsHistory", "_prisma_migrations", "alembic_version",
	"ar_internal_metadata", "auth_permission", "databasechangelog", "django_content_type",
	"django_migrations", "flyway_schema_history", "goose_db_version", "knex_migrations",
	"migrations", "schema_migrations",
};
/* clang-format on */

/* A name in small letters, with a space before each word and at the end. */
static char *
split_words(const char *name)
{
	StringInfoData words;

	initStringInfo(&words);
	for (const char *at = name; *at != '\0'; at++)
	{
		bool is_upper = *at >= 'A' && *at <= 'Z';
		bool follows_letter = at > name && isalpha((unsigned char) at[-1]);

		if (!isalpha((unsigned char) *at))
			continue;

		/* A word starts at the I and the A of clientIPAddress, but not at the D of userIDs. */
		if (!follows_letter ||
			(is_upper && (islower((unsigned char) at[-1]) ||
						  (islower((unsigned char) at[1]) && !(at[1] == 's' && at[2] == '\0')))))
			appendStringInfoChar(&words, ' ');
		appendStringInfoChar(&words, (char) pg_ascii_tolower(*at));
	}
	appendStringInfoChar(&words, ' ');
	return words.data;
}

/* If the words go on with these letters, whatever the spaces, returns what follows, else NULL. */
static const char *
skip_letters(const char *words, const char *letters, size_t count)
{
	for (size_t i = 0; i < count; i++)
	{
		words += i > 0 && *words == ' ';
		if (*words++ != letters[i])
			return NULL;
	}
	return words;
}

/*
 * Do some words have a keyword?  It must be one or more whole words, which may
 * add an "s".  With "~" before it, it can be anywhere; with "$" after, only last.
 */
static bool
has_keyword(const char *words, const char *keyword, size_t length)
{
	bool anywhere = keyword[0] == '~';
	bool last = keyword[length - 1] == '$';

	for (const char *at = words + 1; *at != '\0'; at++)
	{
		const char *rest = anywhere || at[-1] == ' '
							   ? skip_letters(at, keyword + anywhere, length - anywhere - last)
							   : NULL;

		if (rest == NULL)
			continue;
		rest += *rest == 's';
		if (anywhere || (rest[0] == ' ' && (!last || rest[1] == '\0')))
			return true;
	}
	return false;
}

/* Do they have any of a list of keywords, separated by spaces? */
static bool
has_word(const char *words, const char *keywords)
{
	for (size_t length; *keywords != '\0'; keywords += length + (keywords[length] == ' '))
	{
		length = strcspn(keywords, " ");
		if (has_keyword(words, keywords, length))
			return true;
	}
	return false;
}

/* The topic of a column's words alone. */
static const Topic *
topic_of(const char *words)
{
	for (size_t i = 0; i < lengthof(topics); i++)
		if (has_word(words, topics[i].words))
			return &topics[i];
	return &unknown_topic;
}

/* Is it the name of one of the migration_tables? */
static bool
is_migration_table(const char *table)
{
	for (size_t i = 0; i < lengthof(migration_tables); i++)
		if (strcmp(table, migration_tables[i]) == 0)
			return true;
	return false;
}

/* Guesses what a column holds.  A vague name takes its meaning from the table's. */
const Topic *
column_topic(const char *table, const char *column)
{
	const char *table_words = split_words(table);
	const char *words = split_words(column);
	const Topic *topic = topic_of(words);
	bool is_vague = topic == &unknown_topic;

	if (is_migration_table(table) && !has_word(words, "by$ log$") &&
		(is_vague || has_word(words, "description$")))
		return topic_of(" type ");
	if (has_word(table_words, catalog_tables) && has_word(words, label_columns) &&
		(is_vague || has_word(words, "description$")))
		return topic_of(" type ");
	if (is_vague && has_word(words, "name$ nm$") && has_word(table_words, people_tables))
		return topic_of(" full name ");
	if (is_vague && has_word(words, "name$ nm$") && has_word(table_words, company_tables))
		return topic_of(" company ");
	if (has_word(table_words, "session$ token$ apikey$") &&
		(strcmp(words, " id ") == 0 || has_word(words, "key$ sid$")))
		return &session_topic;
	if (is_vague && has_word(words, "line$") && has_word(table_words, "address$ addresses$"))
		return topic_of(" street ");
	if (is_vague && has_word(table_words, private_tables))
		return &private_topic;
	return topic;
}

/* Would a number of this name be that of a row, as phone_id is and tax_id is not? */
bool
column_topic_is_row_number(const char *column)
{
	const char *words = split_words(column);

	return has_word(words, "id$") && !has_word(words, "taxid vatid nationalid");
}

/* Is a number of this name a label and not an amount, as member_no and reset_code are? */
bool
column_topic_is_serial(const char *column)
{
	return has_word(split_words(column), "number$ no$ nr$ code$");
}
