# The filterdecode program.  The top Makefile includes this after PGXS.

CLIENT = client/filterdecode$(X)
CLIENT_QUERIES = $(sort $(wildcard $(here)client/*/*.sql))
CLIENT_ALL_OBJS = client/queries.o \
	$(patsubst $(here)%.c,%.o,$(sort $(wildcard $(addprefix $(here)client/,main.c */*.c))))

# Kafka targets need librdkafka.  WITH_KAFKA=no leaves them out even where it is installed.
ifndef WITH_KAFKA
WITH_KAFKA := $(shell $(CC) $(CPPFLAGS) -E -include librdkafka/rdkafka.h -x c /dev/null \
	> /dev/null 2>&1 && echo yes)
endif
ifeq ($(WITH_KAFKA),yes)
CLIENT_OBJS = $(filter-out client/kafka/kafka_absent.o,$(CLIENT_ALL_OBJS))
CLIENT_KAFKA_LIBS = -lrdkafka
else
CLIENT_OBJS = $(filter-out client/kafka/%,$(CLIENT_ALL_OBJS)) client/kafka/kafka_absent.o
endif

# Some distributions package these apart from the server's headers, and the plugin needs none.
client_locate = $(firstword $(wildcard \
	$(addsuffix /$(1),$(pkglibdir) $(libdir) $(includedir) $(includedir_internal))))
CLIENT_LIBS = libpgfeutils.a libpgcommon.a libpgport.a
CLIENT_ARCHIVES = $(foreach file,$(CLIENT_LIBS),$(call client_locate,$(file)))
CLIENT_MISSING = $(strip \
	$(foreach file,libpq-fe.h pqexpbuffer.h $(CLIENT_LIBS),\
		$(if $(call client_locate,$(file)),,$(file))))

ifeq ($(CLIENT_MISSING),)
all: $(CLIENT)
install: install-client
else
all: no-client
endif
uninstall: uninstall-client
clean: clean-client

$(CLIENT): $(CLIENT_OBJS) client/with-kafka
	$(CC) $(CFLAGS) $(PTHREAD_CFLAGS) $(CLIENT_OBJS) \
		$(LDFLAGS) $(LDFLAGS_EX) $(CLIENT_ARCHIVES) $(libpq) \
		$(CLIENT_KAFKA_LIBS) $(PTHREAD_LIBS) $(filter -lintl,$(LIBS)) -lm -o $@
ifneq ($(WITH_KAFKA),yes)
	@echo 'The filterdecode program has no Kafka targets, as it was built without librdkafka.'
endif

# This changes with WITH_KAFKA, so that the program is linked again.
client/with-kafka: client-folders
	@echo '$(WITH_KAFKA)' | cmp -s - $@ || echo '$(WITH_KAFKA)' > $@

# It sees nothing of the plugin's headers.
$(CLIENT_OBJS): override CPPFLAGS := -I$(srcdir)/client -I$(includedir) $(PTHREAD_CFLAGS) \
	$(filter-out $(PG_CPPFLAGS),$(CPPFLAGS)) -DFILTERDECODE_VERSION='"$(shell \
		sed -n "s/^default_version = '\(.*\)'$$/\1/p" $(here)filterdecode.control)"'
$(CLIENT_OBJS): $(wildcard $(here)client/*/*.h) | client-folders
client/main.o: $(here)filterdecode.control

# Each NAME.sql becomes the string NAME_sql, without its comments and indentation.
client/queries.c: $(CLIENT_QUERIES) | client-folders
	for file in $^; do \
		echo "const char $$(basename $$file .sql)_sql[] ="; \
		sed -e 's/^ *//' -e '/^--/d' -e 's/[\\"]/\\&/g' -e 's/.*/"&\\n"/' $$file; \
		echo ';'; \
	done | { echo '#include "base/queries.h"'; cat; } > $@

.PHONY: client-folders no-client install-client uninstall-client clean-client
client-folders:
	@mkdir -p $(sort $(dir $(CLIENT_OBJS)))

no-client:
	@echo 'Leaving out the filterdecode program, as this PostgreSQL lacks: $(CLIENT_MISSING)'
	@echo 'They come with the development packages of libpq and of the server.'

install-client: $(CLIENT)
	$(MKDIR_P) '$(DESTDIR)$(bindir)' '$(DESTDIR)$(mandir)/man1'
	$(INSTALL_PROGRAM) $(CLIENT) '$(DESTDIR)$(bindir)'
	$(INSTALL_DATA) $(srcdir)/client/filterdecode.1 '$(DESTDIR)$(mandir)/man1'

uninstall-client:
	rm -f '$(DESTDIR)$(bindir)/$(notdir $(CLIENT))' '$(DESTDIR)$(mandir)/man1/filterdecode.1'

clean-client:
	rm -f $(CLIENT) $(CLIENT_ALL_OBJS) client/queries.c client/with-kafka
