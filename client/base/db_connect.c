/*
 * db_connect.c
 *		Opens connections, with the settings under which values are exact.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "common/logging.h"
#include "common/string.h"
#include "fe_utils/string_utils.h"

#include "base/db.h"
#include "base/queries.h"

/* Closes a connection.  Its server would otherwise go on with a long statement. */
static void
disconnect(void *arg)
{
	Db *db = arg;

	if (PQtransactionStatus(db->conn) == PQTRANS_ACTIVE && !db->is_streaming)
	{
		PGcancel *cancel = PQgetCancel(db->conn);
		char message[256];

		(void) PQcancel(cancel, message, sizeof(message));
		PQfreeCancel(cancel);
	}
	PQfinish(db->conn);
}

/* Shows a server's warning in the program's own style. */
static void
show_notice(void *arg, const PGresult *notice)
{
	const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
	const char *hint = PQresultErrorField(notice, PG_DIAG_MESSAGE_HINT);

	pg_log_warning("on the %s: %s", ((const Endpoint *) arg)->role, message ? message : "");
	if (hint != NULL)
		pg_log_warning_hint("%s", hint);
}

/* Is it a URI with an "@" where libpq, which ends a password at "@" or "/", expects none? */
static bool
has_stray_at_sign(const char *conninfo)
{
	const char *rest = strstr(conninfo, "://");

	if (rest == NULL || conninfo + strcspn(conninfo, "=") < rest)
		return false;
	rest += strlen("://");
	rest += strcspn(rest, "@/");
	rest += *rest == '@';
	return rest[strcspn(rest, "@?")] == '@';
}

/* Does libpq take it, and without reading a password into another value, as after "user= "? */
static bool
is_well_formed(const char *conninfo)
{
	PQconninfoOption *options = PQconninfoParse(conninfo, NULL);
	bool is_valid = options != NULL;

	for (PQconninfoOption *option = options; is_valid && option->keyword != NULL; option++)
		is_valid = option->val == NULL || option->dispchar[0] == '*' ||
				   strstr(option->val, "password=") == NULL;
	PQconninfoFree(options);
	return is_valid;
}

/* Refuses a malformed connection string.  libpq's or a server's message could quote a password. */
static void
check_conninfo(const Endpoint *endpoint)
{
	const char *conninfo = endpoint->conninfo;
	const char *message = pool_printf("the %s is not a valid connection string", endpoint->role);
	bool is_name = strchr(conninfo, '=') == NULL && strstr(conninfo, "://") == NULL;

	if (has_stray_at_sign(conninfo))
		fail(.message = message,
			 .hint = "In a URI's password or names, write %40 for \"@\" and %2F for \"/\".");

	/* A bare word is a database's name, unless it looks like "user:password@host". */
	if (is_name ? strchr(conninfo + strcspn(conninfo, ":"), '@') != NULL
				: !is_well_formed(conninfo))
		fail(.message = message,
			 .hint =
				 "Write it as in \"host=staging dbname=shop\" or \"postgresql://staging/shop\".");
}

/* Tries to connect.  The user's string overrides what comes before it. */
static PGconn *
start_connection(const Endpoint *endpoint, bool replication)
{
	const char *const settings[][2] = {
		{"fallback_application_name", "filterdecode"},
		{"connect_timeout", getenv("PGCONNECT_TIMEOUT") ? NULL : "10"},
		{"keepalives_idle", "15"},
		{"keepalives_interval", "5"},
		{"keepalives_count", "3"},
		{"dbname", endpoint->conninfo},
		{"password", endpoint->password},
		{"client_encoding", "UTF8"},
		{"replication", replication ? "database" : "false"},
	};
	const char *keywords[lengthof(settings) + 1] = {NULL};
	const char *values[lengthof(settings) + 1] = {NULL};

	for (size_t i = 0; i < lengthof(settings); i++)
	{
		keywords[i] = settings[i][0];
		values[i] = settings[i][1];
	}
	return PQconnectdbParams(keywords, values, true);
}

/*
 * Connects, until the current pool ends.  A failure is transient once the
 * database has been reached; before that, it is more likely a typing error.
 */
static Db *
open_db(Endpoint *endpoint, bool replication)
{
	Db *db = pool_alloc(sizeof(Db));

	check_conninfo(endpoint);
	db->endpoint = endpoint;
	db->conn = start_connection(endpoint, replication);
	if (PQconnectionNeedsPassword(db->conn) && !endpoint->was_reached && isatty(STDIN_FILENO))
	{
		PQfinish(db->conn);
		endpoint->password =
			simple_prompt(pool_printf("Password for the %s: ", endpoint->role), false);
		db->conn = start_connection(endpoint, replication);
	}
	pool_on_release(disconnect, db);
	if (PQstatus(db->conn) != CONNECTION_OK)
	{
		char *reason = pool_strdup(PQerrorMessage(db->conn));

		pg_strip_crlf(reason);
		fail(.kind = endpoint->was_reached ? FAILURE_TRANSIENT : FAILURE_ERROR,
			 .message = pool_printf("could not connect to the %s: %s", endpoint->role, reason));
	}
	if (!endpoint->was_reached)
		endpoint->was_reached = true;
	if (PQserverVersion(db->conn) < 150000)
		fail(.message = pool_printf("the %s is older than PostgreSQL 15", endpoint->role));

	PQsetNoticeReceiver(db->conn, show_notice, endpoint);
	db_require(db, PQsetnonblocking(db->conn, true) == 0);
	db_exec(db, "%s", session_settings_sql);
	return db;
}

/* Opens an ordinary connection. */
Db *
db_connect(Endpoint *endpoint)
{
	return open_db(endpoint, false);
}

/* Opens a replication connection, which takes db_exec() but not db_query(). */
Db *
db_connect_replication(Endpoint *endpoint)
{
	return open_db(endpoint, true);
}

/* A connection string for the same database, fit for a command line that others can see. */
char *
db_conninfo_without_password(const Db *db)
{
	PQconninfoOption *options = PQconninfo(db->conn);
	PQExpBufferData conninfo;
	char *text;

	initPQExpBuffer(&conninfo);
	for (PQconninfoOption *option = options; option != NULL && option->keyword != NULL; option++)
	{
		/* The other program's libpq may be older, and not know a setting that has its default. */
		if (option->val == NULL || option->val[0] == '\0' || option->dispchar[0] != '\0' ||
			text_equal(option->val, option->compiled))
			continue;
		appendPQExpBuffer(&conninfo, "%s=", option->keyword);
		appendConnStrVal(&conninfo, option->val);
		appendPQExpBufferChar(&conninfo, ' ');
	}
	if (options == NULL || PQExpBufferDataBroken(conninfo))
		fail(.message = "out of memory");
	text = pool_strdup(conninfo.data);
	termPQExpBuffer(&conninfo);
	PQconninfoFree(options);
	return text;
}
