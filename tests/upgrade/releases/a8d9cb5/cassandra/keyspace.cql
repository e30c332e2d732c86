CREATE TABLE IF NOT EXISTS {}.version (one int PRIMARY KEY, number int, oldest_server int)
CREATE TABLE IF NOT EXISTS {}.feed_entries ( user_id text, key bigint, PRIMARY KEY (user_id, key) ) WITH CLUSTERING ORDER BY (key DESC) AND gc_grace_seconds = 10800 AND default_time_to_live = 262800 AND compaction = { 'class': 'TimeWindowCompactionStrategy', 'compaction_window_unit': 'HOURS', 'compaction_window_size': 12 }
CREATE TABLE IF NOT EXISTS {}.feed_leases ( user_id text PRIMARY KEY, lease_id bigint, expire_time bigint, cover blob ) WITH gc_grace_seconds = 10800
CREATE TABLE IF NOT EXISTS {}.feed_marks ( shard int, source text, expire_time bigint, PRIMARY KEY (shard, source) ) WITH gc_grace_seconds = 10800
CREATE TABLE IF NOT EXISTS {}.feed_delivered ( one int, shard int, position bigint, PRIMARY KEY (one, shard) )
INSERT INTO {}.version JSON $${"one": 1, "number": 1, "oldest_server": 0}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "cy", "key": 1868060571992064001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "cy", "key": 1868060495446016001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "cy", "key": 1868060494397440001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "cy", "key": 1868060493348864001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "cy", "key": 1868060490203136001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "cy", "key": 1868060489154560001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "cy", "key": 1868060487057408001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "cy", "key": 1868060484960256001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "cy", "key": 1868060483911680001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "cy", "key": 1626759127629824001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "bob", "key": 1868060571992064001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "bob", "key": 1868060495446016001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "bob", "key": 1868060494397440001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "bob", "key": 1868060493348864001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "bob", "key": 1868060491251712001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "bob", "key": 1868060490203136001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "bob", "key": 1868060489154560001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "bob", "key": 1868060487057408001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "bob", "key": 1868060484960256001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "bob", "key": 1868060483911680001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "bob", "key": 1626759127629824001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060571992064001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060501737472001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060499640320001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060497543168001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060496494592001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060495446016001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060494397440001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060493348864001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060491251712001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060490203136001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060489154560001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060487057408001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060484960256001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1868060483911680001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_entries JSON $${"user_id": "ann", "key": 1626759127629824001}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_leases JSON $${"user_id": "cy", "cover": "0x08e3d8c194f990aba21610fd9080d3e59a86b52918bb96f0112258010000405873ad19010000c06bcba3190100008019d19919010000002d299019010000c0da2e8619010000009c8c7219010000c049926819010000405dea5e19010000000bf0541901000000eaec4b19010000c097f24119", "expire_time": 1781780503, "lease_id": 1604597065530240099}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_leases JSON $${"user_id": "bob", "cover": "0x08d0e7e0d49d82d2d31a10fd9080d3e59a86b52918c390ad11", "expire_time": 1781780502, "lease_id": 1920583007615857616}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_leases JSON $${"user_id": "ann", "cover": "0x089bfea09ad49cdcbb2610fd9080d3e59a86b52918a3dad02a", "expire_time": 1781780501, "lease_id": 2771808225648459547}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_marks JSON $${"shard": 14, "source": "u:ann", "expire_time": 1781784182}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 0, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 1, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 2, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 3, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 4, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 5, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 6, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 7, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 8, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 9, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 10, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 11, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 12, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 13, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 14, "position": 40}$$ USING TIMESTAMP 1
INSERT INTO {}.feed_delivered JSON $${"one": 1, "shard": 15, "position": 40}$$ USING TIMESTAMP 1
