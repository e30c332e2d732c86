CREATE TABLE fanout_alembic ( version_num VARCHAR(32) NOT NULL, CONSTRAINT fanout_alembic_pkc PRIMARY KEY (version_num) );
INSERT INTO fanout_alembic VALUES
  ('0002');
CREATE TABLE fanout_policy ( push_threshold BIGINT NOT NULL, paused BOOLEAN NOT NULL , adaptive BOOLEAN DEFAULT false NOT NULL);
INSERT INTO fanout_policy VALUES
  (6, 0, 1);
CREATE TABLE fanout_workers ( id TEXT NOT NULL, beat_time BIGINT NOT NULL, PRIMARY KEY (id) );
CREATE TABLE fanout_version ( number INTEGER NOT NULL, oldest_server INTEGER NOT NULL );
INSERT INTO fanout_version VALUES
  (2, 0);
