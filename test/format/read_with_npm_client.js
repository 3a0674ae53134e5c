// Prints what pg-logical-replication parses from a slot, up to the first commit.
// Usage: node read_with_npm_client.js SOCKET_FOLDER PORT DATABASE USER SLOT PLUGIN
'use strict';

const client = require('pg-logical-replication');

const [host, port, database, user, slot, name] = process.argv.slice(2);
const plugin = name === 'pgoutput'
  ? new client.PgoutputPlugin({ protoVersion: 1, publicationNames: ['everything'] })
  : new client.Wal2JsonPlugin();
const service = new client.LogicalReplicationService({ host, port: Number(port), database, user });

function fail(error) {
  console.error(error);
  process.exit(1);
}

service.on('error', fail);
service.on('data', (lsn, message) => {
  console.log(JSON.stringify(message, (key, value) => typeof value === 'bigint' ? `${value}` : value));
  if (message.tag === 'commit' || message.change?.length > 0) service.stop().catch(fail);
});
service.subscribe(plugin, slot).catch(fail);
