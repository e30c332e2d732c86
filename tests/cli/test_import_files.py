"""How the importer reads files, as people save them."""

import gzip
import json
import re
import uuid

import pytest

from circulo_cli.importing.options import Format
from circulo_core.errors import UsageError
from tests.client import refused
from tests.processes import circulo, one_line_failure


def followed_by(net, user_id):
    return [f.user.user_id for f in net.ListFollowing(anonymous=True, user_id=user_id).follows]


@pytest.mark.parametrize(
    "content",
    [
        "follower_id,followee_id\nv,007\nv,auth0|é\n",
        "```csv\nfollower_id,followee_id\nv,007\nv,auth0|é\n```\n",
        "follower_id followee_id create_time\nv 007 2020-01-01\nv auth0|é 2020-01-02\n",
        "\ufefffollower_id,followee_id\r\nv,007\r\nv,auth0|é\r\n",
        "Followee ID;Follower ID\n007;v\n;\nauth0|é;v\n",
        "sep=;\nExported today;\n\nfollowerId;followeeId\nv;007\nv;auth0|é\n",
        'follower_id, followee_id\nv, "007"\n v , auth0|é \n',
        "# followee_id follower_id\n007 v\nauth0|é v\n",
        "follower_id,followee_id,\rv,007,\rfollower_id,followee_id,\rv,auth0|é,\r",
        "follower_id,notify,followee_id\nv,,007\nv,\\N,auth0|é\n",
        "id,follower_id,followee_id,updated_at\n1,v,007,today\n2,v,auth0|é,today\n",
        '{"follower_id": "v", "followee_id": "007"}\n\n{"followerId":"v","followeeId":"auth0|é"}',
        "Unnamed: 0,follower_id,followee_id\n0,v,007\n1,v,auth0|é\n",
    ],
)
def test_one_follow_list_however_it_was_saved(net, load, content):
    summary = load("follows", content)
    assert (summary["added"], summary["skipped"]) == (2, {})
    assert followed_by(net, "v") == ["auth0|é", "007"]
    assert load("follows", content)["present"] == 2


@pytest.mark.parametrize(
    "content",
    [
        "v,007\nv,auth0|é",
        "# a comment\r\nv\t007\r\n\r\nv\tauth0|é\r\n",
        "v   007 \nv auth0|é\n",
        "My follows\nv;007\nv;auth0|é\n",
        gzip.compress("v\t007\nv\tauth0|é\n".encode(), mtime=0),
    ],
)
def test_a_list_of_names_without_a_header_needs_the_flag(net, load, content):
    with pytest.raises(UsageError, match="--no-header"):
        load("follows", content)
    assert load("follows", content, no_header=True)["added"] == 2
    assert followed_by(net, "v") == ["auth0|é", "007"]


@pytest.mark.parametrize(
    "content",
    [
        "1 2\n30 40",
        '```tsv\n"1"\t"2"\n"30"\t"40"\n```',
        "u7,u8\nu9,u10",
        "ann,bob\nbob,ann",
        f"{uuid.UUID(int=10**30)},{uuid.UUID(int=10**31)}\n{uuid.UUID(int=3)},{uuid.UUID(int=4)}",
    ],
)
def test_a_plain_edge_list_needs_no_flag(load, content):
    assert load("follows", content)["added"] == 2


def test_columns_without_a_header_are_mapped_by_number(net, load):
    with pytest.raises(UsageError, match="--map 4="):
        load("posts", "p;a;2020-01-01;one, two", no_header=True)
    load("posts", "a;p;2020-01-01;one, two", no_header=True, map=["1=author_id,2=post_id,4=text"])
    assert net.GetPost(viewer_id="a", post_id="p").post.text == "one, two"


@pytest.mark.parametrize("content", ["id,author_id,created_at,body\np,a,2020-01-01,x", '{"id": 1}'])
def test_a_mapped_column_that_the_file_lacks_stops_the_import(load, content):
    with pytest.raises(UsageError, match="lacks the column that --map reads as community_id"):
        load("posts", content, map=["club_id=community_id"], skip_bad_rows=True)


def test_a_row_number_without_a_header_is_never_taken_for_a_follower(net, load):
    with pytest.raises(UsageError, match="say which column is follower_id"):
        load("follows", "0,v,b", no_header=True, ignore=["3"])
    load("follows", "0,v,b", no_header=True, ignore=["1"], map=["2=follower_id,3=followee_id"])
    assert followed_by(net, "v") == ["b"]


def test_a_dry_run_shows_the_mapping_and_the_first_row():
    content = "id,writer,created_at,body,tags\np,a,03/04/2020,Hello,<ai><ethics>\nq,a,2020-01-01,x,"
    flags = "--dry-run", "--map", "writer=author_id", "--date-order", "dmy"
    lines = circulo("import", "posts", "-", *flags, stdin=content).stdout.splitlines()
    assert lines[-3] == (
        "Columns: id -> post_id, writer -> author_id, created_at -> create_time, body -> text, tags"
    )
    assert json.loads(lines[-2].removeprefix("First row: ")) == {
        **{"post_id": "p", "author_id": "a", "text": "Hello", "tags": ["ai", "ethics"]},
        "create_time": "2020-04-03T00:00:00Z",
    }


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ("<ai><ethics>", ["ai", "ethics"]),
        ("['a', \"it's\"]", ["a", "it's"]),
        ("('a', 'b')", ["a", "b"]),
        ("('a',)", ["a"]),
        ("['a' 'b c']", ["a", "b c"]),
        ("['a', None, nan]", ["a"]),
        ('["a", null]', ["a"]),
        ("{a,NULL,null,NA}", ["a", "null", "NA"]),
        *((missing, []) for missing in ("NULL", "\\N", "NaN", "<NA>", "{}", "[]")),
        ("#N/A", None),
        ("[a, b]", None),
    ],
)
def test_tags_however_a_list_was_written(load, cell, tags):
    content = 'id,author_id,created_at,body,tags\np,a,2020-01-01,x,"{}"'.format(
        cell.replace('"', '""')
    )
    summary = load("posts", content, dry_run=True, skip_bad_rows=True)
    assert (summary["first_row"] and summary["first_row"].get("tags", [])) == tags


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (r"one\ntwo", "one\ntwo"),
        ('"quoted"', '"quoted"'),
        ('"Hello" she said', '"Hello" she said'),
        ('"never closed', '"never closed'),
        (r"C:\\new", r"C:\new"),
        ("NULL", ""),
    ],
)
def test_a_dump_is_right_with_its_format_and_never_misread_without(net, load, written, text):
    content = f'id\tauthor_id\tcreated_at\tbody\tcustom\np\ta\t2020-01-01\t{written}\t{{"k": 1}}\n'
    content += "q\ta\t2020-01-01\tlone\rreturn\tNULL\n"
    with pytest.raises(UsageError, match="--format copy"):
        load("posts", content, skip_bad_rows=True)
    assert load("posts", content, format=Format.copy)["added"] == 2
    posts = net.BatchGetPosts(viewer_id="a", post_ids=["p", "q"]).posts
    assert [post.text for post in posts] == [text, "lone\rreturn"]


def test_a_dumps_text_of_null_is_kept_or_dropped_by_its_writer_and_never_by_a_guess(net, load):
    def dump(post_id):
        return (
            f'id\tauthor_id\tcreated_at\tbody\tcustom\n{post_id}\ta\t2020-01-01\tNULL\t{{"k": 1}}'
        )

    with pytest.raises(UsageError, match=r"line 2 .* --format postgresql or --format mysql"):
        load("posts", dump("p"), format=Format.copy, skip_bad_rows=True)
    load("posts", dump("p"), format=Format.postgresql)
    load("posts", dump("q"), format=Format.mysql)
    posts = net.BatchGetPosts(viewer_id="a", post_ids=["p", "q"]).posts
    assert [post.text for post in posts] == ["NULL", ""]


@pytest.mark.parametrize(("separator", "format"), [(",", None), ("\t", None), ("\t", Format.copy)])
def test_a_dumps_null_is_no_name_but_null_and_na_are(net, load, separator, format):
    rows = [("id", "display_name"), ("x", "NULL"), ("y", "\\N"), ("null", "null"), ("NA", "NA")]
    load("users", "\n".join(map(separator.join, rows)), format=format)
    users = net.BatchGetUsers(anonymous=True, user_ids=["x", "y", "null", "NA"]).users
    assert [user.display_name for user in users] == ["", "", "null", "NA"]


def test_what_only_stands_in_for_an_id_is_refused_in_a_table_but_not_in_json(load):
    summary = load("follows", "1,2\n#N/A,2\n12.0,2\n3,NULL\n3,\\N\nNaN,4\n", skip_bad_rows=True)
    assert (summary["added"], summary["skipped"]) == (1, {"malformed": 5})
    assert load("users", '{"user_id": "12.0"}')["added"] == 1


def test_the_columns_that_are_left_out_are_reported(load):
    summary = load("users", ",id,shoe_size,Created At\n0,x,44,2020\n", ignore=["Shoe size"])
    assert summary["notes"] == ["Columns left out: (no name), shoe_size, Created At"]


def test_a_column_with_the_fields_own_name_wins_over_a_usual_name(net, load):
    assert load("users", "id,user_id\n1,x\n")["notes"] == ["Columns left out: id"]
    assert net.BatchGetUsers(anonymous=True, user_ids=["1", "x"]).missing_user_ids == ["1"]


def test_posts_stay_out_until_the_column_that_names_their_community_is_mapped(net, tmp_path):
    net.community("g", "a", is_closed=True)
    path = tmp_path / "posts.csv"
    path.write_text("id,user_id,club_id,created_at,body,mood\np,a,g,2020-01-01,secret,calm\n")

    def run(*flags):
        return circulo("import", "posts", str(path), "--target", net.address, *flags)

    failure = one_line_failure(run("--map", "user_id=author_id"))
    assert "'club_id' isn't known (nor is 'mood')" in failure
    assert net.BatchGetPosts(viewer_id="a", post_ids=["p"]).missing_post_ids == ["p"]

    flags = "--map", "user_id=author_id,club_id=community_id", "--map", "mood=custom.mood"
    assert run(*flags).returncode == 0
    post = net.GetPost(viewer_id="a", post_id="p").post
    assert (post.text, post.create_time.seconds) == ("secret", 1_577_836_800)
    assert dict(post.custom) == {"mood": "calm"}
    assert net.BatchGetPosts(anonymous=True, post_ids=["p"]).missing_post_ids == ["p"]


@pytest.mark.parametrize("flag", ["bio", "bio=about", "=user_id", "a=user_id,A=avatar_url"])
def test_a_mistaken_map_is_refused(load, flag):
    with pytest.raises(UsageError, match="--map"):
        load("users", "user_id\nx\n", map=[flag])


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        ("follows", "source,target\nv,x\n", "line 1: 'source', 'target' may be a header"),
        ("follows", "fan,idol\n1,2\n3,4\n", "may be a header"),
        ("follows", "user_id,is_private\nx,true\n", "may be a header"),
        ("follows", "Account address,Show boosts\nx,true\ny,true\n", "may be a header"),
        ("follows", "x1,true\nx2,true\n", "may be a header"),
        ("follows", "#N/A,1\n2,3\n", "line 1"),
        ("follows", "0,1\nv,x\n", "may be a header"),
        ("follows", "user1,user2\nuser30,user40\n", "may be a header"),
        ("users", b"PK\x03\x04\x14\x00\x06\x00\xff", "xlsx or ods spreadsheet"),
        ("users", b"PAR1 and no more", "Parquet file is cut off"),
        ("posts", '{"_id": "x", "created_at": {"$date": "2020-01-01T00:00:00Z"}}', "mongoexport"),
        ("follows", "follower_id,followee_id,deleted_at\nv,x,\nv,y,2024\n", "rows that it hides"),
        ("follows", "v,x,pending\n", "may be a header"),
        ("follows", "follower_id,followed\nv,x\n", "lacks the column followee_id"),
        ("follows", "# Nodes: 3 Edges: 3\n1\t2\n", "cut off"),
        ("follows", gzip.compress(b"1,2\n" * 9000, mtime=0)[:-9], "cut off"),
        ("users", "user_id,private\nx,true\n", "--map private=is_private"),
        ("users", "user_id,shoe size\nx,44\n", "--ignore 'shoe size'"),
        ("users", "user_id,kind,kind\nx,private,\n", "'kind' isn't known"),
        ("users", 'user_id,"a,b"\nx,1\n', "--ignore 'a b'"),
        ("posts", "id,author_id,created_at,body,content\n", "text ('body' and 'content')"),
        ("users", '{"user_id": "x"}\n{"user_id": "y", "protected": true}', "line 2"),
        ("users", "user_id,User ID\nx,y\n", "two columns are named user_id"),
        ("users", "user_id\nx\njosé\n".encode("cp1252"), "line 3 isn't utf-8"),
        ("users", "user_id\nx\n".encode("utf-16"), "--encoding utf-16"),
        ("users", 'user_id,display_name\nx,"open\ny,Y\n', "line 2 has a quote"),
        ("users", '[\n{"user_id": "x"}\n]', "not JSON Lines"),
        ("users", "x\ny\n", "no header"),
        ("users", "\n", "empty"),
        ("posts", "post_id,author_id,create_time,text\np,x,01/02/2024,t\n", "--date-order"),
    ],
)
def test_an_ambiguous_or_damaged_file_imports_nothing(net, load, kind, content, cause):
    with pytest.raises(UsageError, match=re.escape(cause)):
        load(kind, content, skip_bad_rows=True)
    with refused("NOT_FOUND"):
        net.GetUser(anonymous=True, user_id="x")


def test_a_malformed_row_stops_the_import_unless_told_to_skip(net, load, capsys):
    content = (
        'user_id,display_name,is_private\nx,"two\nlines",YES\ny,Y,maybe\nshort\n'
        "8.79609E+12,Z,no\n,Nobody,no\nw,a\x00b,no\n"
    )
    with pytest.raises(UsageError, match="5 rows are malformed"):
        load("users", content)
    problems = [
        "line 4, column is_private: 'maybe' must be true or false",
        "line 5 has 1 of 3 columns",
        "line 6 has 8.79609E+12 in column user_id, which a spreadsheet or dump put in place of "
        "an id; export ids as text, and nulls as empty cells",
        "line 7, column user_id: is required",
        "line 8, column display_name: must not contain U+0000",
    ]
    assert capsys.readouterr().err.splitlines() == problems
    assert load("users", content, skip_bad_rows=True, dry_run=True)["checked"] == 1
    assert net.BatchGetUsers(anonymous=True, user_ids=["x"]).missing_user_ids == ["x"]
    summary = load("users", content, skip_bad_rows=True)
    assert (summary["added"], summary["problems"]) == (1, problems)
    user = net.GetUser(anonymous=True, user_id="x").user
    assert (user.display_name, user.is_private) == ("two\nlines", True)


def test_a_post_is_the_same_from_csv_and_json_lines(net, load):
    load("communities", "community_id,owner_id,is_closed\ng,a,TRUE\n")
    load("members", "community_id,user_id,role,state\ng,v,Moderator,active\n")
    load(
        "posts",
        "post_id;author_id;community_id;create_time;text;media_url;tags;custom\n"
        '1;a;g;25.11.2010 06:00;"# é; ""q"" ";http://m/1.JPG;x, y;"{""k"": 1}"\n'.encode("cp1252"),
        encoding="cp1252",
        timezone="Europe/Paris",
    )
    row = {
        "post_id": 2**53 + 1,
        "author_id": "a",
        "community_id": "g",
        "create_time": 1290661200,
        "text": '# é; "q" ',
        "media": [{"kind": "MEDIA_KIND_IMAGE", "url": "http://m/1.JPG"}],
        "tags": ["x", "y"],
        "custom": {"k": 1},
        "visibility": None,
    }
    load("posts", json.dumps(row))
    from_json, from_csv = (item.post for item in net.GetHomeFeed(viewer_id="v").items)
    assert (from_json.post_id, from_json.text) == (str(2**53 + 1), row["text"])
    from_json.post_id = "1"
    assert from_json == from_csv


@pytest.mark.parametrize("unpacked", [False, True])
def test_a_cut_off_copy_of_a_real_graph_imports_nothing(net, load, shared_data, unpacked):
    data = (shared_data / "slashdot/soc-Slashdot0902.txt.gz").read_bytes()
    cut = gzip.decompress(data)[:100_000].rpartition(b"\n")[0] if unpacked else data[:100_000]
    with pytest.raises(UsageError, match="cut off"):
        load("follows", cut)
    assert net.BatchGetUsers(anonymous=True, user_ids=["0"]).missing_user_ids == ["0"]


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        (
            "comments",
            "comment_id,post_id,author_id,create_time,text,parent_id\nk,p,a,2024-05-01,x,j",
        ),
        ("reactions", "user_id,post_id,reaction_type\na,p,angry"),
        ("reactions", "user_id,post_id,vote\na,p,-1"),
        ("reactions", "user_id,post_id,created\na,p,2020-01-01"),
    ],
)
def test_a_misnamed_column_that_would_misplace_rows_stops_the_import(load, kind, content):
    with pytest.raises(UsageError, match="isn't known"):
        load(kind, content)


def test_a_spreadsheets_error_or_float_is_no_kind_of_reaction_and_no_mention(load):
    with pytest.raises(UsageError, match="1 row is malformed"):
        load("reactions", "user_id,post_id,kind\na,p,#N/A")
    content = "id,author_id,created_at,body,mentioned_user_ids\np,a,2020-01-01,x,12.0"
    assert load("posts", content, dry_run=True)["first_row"]["mentioned_user_ids"] == ["12"]
