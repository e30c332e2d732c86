CREATE TABLE notification_alembic ( version_num VARCHAR(32) NOT NULL, CONSTRAINT notification_alembic_pkc PRIMARY KEY (version_num) );
INSERT INTO notification_alembic VALUES
  ('0001');
CREATE TABLE notification_acts ( user_id TEXT NOT NULL, ref TEXT NOT NULL, kind SMALLINT NOT NULL, actor_id TEXT NOT NULL, position BIGINT NOT NULL, millis BIGINT NOT NULL, PRIMARY KEY (user_id, ref, kind, actor_id) );
INSERT INTO notification_acts VALUES
  ('ann', '', 5, 'bob', 1781521300000009, 1781521244000),
  ('ann', '', 5, 'cy', 1781521300000010, 1781521245000),
  ('ann', '', 5, 'fan0', 1781521300000013, 1781521248000),
  ('ann', '', 5, 'fan1', 1781521300000014, 1781521249000),
  ('ann', '', 5, 'fan10', 1781521300000023, 1781521258000),
  ('ann', '', 5, 'fan11', 1781521300000024, 1781521259000),
  ('ann', '', 5, 'fan12', 1781521300000025, 1781521260000),
  ('ann', '', 5, 'fan13', 1781521300000026, 1781521261000),
  ('ann', '', 5, 'fan2', 1781521300000015, 1781521250000),
  ('ann', '', 5, 'fan3', 1781521300000016, 1781521251000),
  ('ann', '', 5, 'fan4', 1781521300000017, 1781521252000),
  ('ann', '', 5, 'fan5', 1781521300000018, 1781521253000),
  ('ann', '', 5, 'fan6', 1781521300000019, 1781521254000),
  ('ann', '', 5, 'fan7', 1781521300000020, 1781521255000),
  ('ann', '', 5, 'fan8', 1781521300000021, 1781521256000),
  ('ann', '', 5, 'fan9', 1781521300000022, 1781521257000),
  ('ann', '', 7, 'pia', 1781521300000003, 1781521238000),
  ('ann', 'c:den', 7, 'bob', 1781521300000029, 1781521279000),
  ('bob', '', 5, 'ann', 1781521300000001, 1781521236000),
  ('bob', '', 5, 'cy', 1781521300000011, 1781521246000),
  ('bob', 'c:den', 6, 'ann', 1781521300000028, 1781521278000),
  ('bob', 'c:den', 6, 'cy', 1781521300000030, 1781521286000),
  ('cy', '', 5, 'ann', 1781521300000008, 1781521243000),
  ('loud', '', 5, 'ann', 1781521300000004, 1781521239000),
  ('pia', '', 6, 'ann', 1781521300000002, 1781521237000),
  ('pia', '', 6, 'bob', 1781521300000027, 1781521262000),
  ('spammer', '', 5, 'ann', 1781521300000005, 1781521240000),
  ('bob', 'p:hello', 4, 'ann', 1781521382000001, 1781521304000),
  ('ann', 'k:middle', 2, 'cy', 1781521382000023, 1781521343000),
  ('ann', 'k:to-gone', 2, 'bob', 1781521382000028, 1781521349000),
  ('ann', 'k:top', 2, 'bob', 1781521382000022, 1781521342000),
  ('ann', 'p:hello', 1, 'fan0', 1781521382000003, 1781521323000),
  ('ann', 'p:hello', 1, 'fan1', 1781521382000004, 1781521324000),
  ('ann', 'p:hello', 1, 'fan10', 1781521382000013, 1781521333000),
  ('ann', 'p:hello', 1, 'fan11', 1781521382000014, 1781521334000),
  ('ann', 'p:hello', 1, 'fan12', 1781521382000015, 1781521335000),
  ('ann', 'p:hello', 1, 'fan13', 1781521382000016, 1781521336000),
  ('ann', 'p:hello', 1, 'fan2', 1781521382000005, 1781521325000),
  ('ann', 'p:hello', 1, 'fan3', 1781521382000006, 1781521326000),
  ('ann', 'p:hello', 1, 'fan4', 1781521382000007, 1781521327000),
  ('ann', 'p:hello', 1, 'fan5', 1781521382000008, 1781521328000),
  ('ann', 'p:hello', 1, 'fan6', 1781521382000009, 1781521329000),
  ('ann', 'p:hello', 1, 'fan7', 1781521382000010, 1781521330000),
  ('ann', 'p:hello', 1, 'fan8', 1781521382000011, 1781521331000),
  ('ann', 'p:hello', 1, 'fan9', 1781521382000012, 1781521332000),
  ('bob', 'k:middle', 3, 'cy', 1781521382000024, 1781521343000),
  ('bob', 'k:top', 1, 'ann', 1781521382000026, 1781521347000),
  ('bob', 'k:under-deleted', 2, 'ann', 1781521382000032, 1781521354000),
  ('bob', 'p:photo', 1, 'ann', 1781521382000019, 1781521339000),
  ('bob', 'p:photo', 1, 'cy', 1781521382000020, 1781521340000),
  ('cy', 'k:leaf', 3, 'ann', 1781521382000025, 1781521344000),
  ('cy', 'k:ruder', 2, 'bob', 1781521382000031, 1781521353000),
  ('cy', 'k:top', 4, 'bob', 1781521382000021, 1781521342000),
  ('ann', 'p:newer', 4, 'bob', 1781521400000001, 1781521389000),
  ('bob', 'k:unread', 2, 'cy', 1781521400000002, 1781521390000);
CREATE INDEX notification_acts_all ON notification_acts (position);
CREATE INDEX notification_acts_inbox ON notification_acts (user_id, position);
CREATE INDEX notification_acts_by ON notification_acts (actor_id);
CREATE INDEX notification_acts_joining ON notification_acts (ref) WHERE kind > 5;
CREATE TABLE notification_marks ( user_id TEXT NOT NULL, position BIGINT NOT NULL, PRIMARY KEY (user_id) ) WITHOUT ROWID;
INSERT INTO notification_marks VALUES
  ('bob', 1781521382000032);
CREATE TABLE notification_tombstones ( name TEXT NOT NULL, position BIGINT NOT NULL, is_erased BOOLEAN NOT NULL, PRIMARY KEY (name) ) WITHOUT ROWID;
INSERT INTO notification_tombstones VALUES
  ('c:defunct', 1781521357000001, 1),
  ('u:gone', 1781521356000001, 1),
  ('u:leaver', 1781521403000001, 1);
CREATE INDEX notification_tombstones_position ON notification_tombstones (position);
CREATE INDEX notification_tombstones_is_erased ON notification_tombstones (is_erased);
CREATE TABLE notification_places ( log TEXT NOT NULL, position BIGINT NOT NULL, scan TEXT, PRIMARY KEY (log) );
INSERT INTO notification_places VALUES
  ('graph', 74, NULL),
  ('post', 40, NULL),
  ('interaction', 28, NULL);
CREATE TABLE notification_stamps ( last BIGINT NOT NULL );
INSERT INTO notification_stamps VALUES
  (1781521400000002);
CREATE TABLE notification_version ( number INTEGER NOT NULL, oldest_server INTEGER NOT NULL );
INSERT INTO notification_version VALUES
  (1, 0);
