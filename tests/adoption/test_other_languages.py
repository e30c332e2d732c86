import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf import descriptor_pool

from tests.engines import missing
from tests.processes import environment
from tests.tokens import SECRET, token

ROOT = Path(__file__).parents[2]
TOOLS = Path(sys.executable).parent


@pytest.fixture
def buf():
    return shutil.which("buf", path=TOOLS) or missing("buf")


def test_every_public_contract_names_its_go_and_java_packages():
    protos = ROOT / "protos"
    files = [path.relative_to(protos) for path in protos.glob("circulo/*/v1/*.proto")]
    assert files
    for path in files:
        options = descriptor_pool.Default().FindFileByName(str(path)).GetOptions()
        assert options.go_package == f"{path.parent};{path.parts[1]}v1"
        assert (options.java_package, options.java_multiple_files) == (
            ".".join(path.parts[:3]),
            True,
        )


def test_the_go_example_posts_and_reads_a_feed(buf, circulo_address, tmp_path):
    if not shutil.which("go"):
        missing("Go")
    for part in ("protos", "examples/go"):
        shutil.copytree(ROOT / part, tmp_path / part, ignore=shutil.ignore_patterns("gen"))
    example = tmp_path / "examples/go"
    subprocess.run([buf, "generate"], cwd=example, check=True)
    said = subprocess.check_output(
        ["go", "run", "-trimpath", ".", circulo_address], cwd=example, text=True
    )
    assert said == "Gopher: Hello from Go\n"


@pytest.mark.parametrize(("engine", "transport"), [("sqlite", "http")])
def test_the_typescript_example_posts_reads_a_feed_and_follows_a_stream(serve, tmp_path):
    if not shutil.which("npm"):
        missing("Node.js")
    made = shutil.ignore_patterns("gen", "build", "node_modules")
    for part in ("protos", "examples/typescript"):
        shutil.copytree(ROOT / part, tmp_path / part, ignore=made)

    def npm(*arguments):
        variables = environment(CIRCULO_TOKEN=token("service"))
        command, folder = ["npm", "--silent", *arguments], tmp_path / "examples/typescript"
        return subprocess.check_output(command, cwd=folder, env=variables, text=True, timeout=300)

    npm("install", "--no-audit", "--no-fund")
    npm("run", "generate")
    said = npm("start", "--", serve(jwt_secret=SECRET).http_url)
    assert said == "Tess: Hello from TypeScript\nNew: This one is live\n"


def test_a_change_that_breaks_a_released_contract_is_refused(buf, tmp_path):
    shutil.copytree(ROOT / "protos", tmp_path / "protos")
    shutil.copy(ROOT / "buf.yaml", tmp_path)
    command = [buf, "breaking", "--against", ROOT / "dev/released-contracts.binpb"]
    subprocess.run(command, cwd=tmp_path, check=True)
    post = tmp_path / "protos/circulo/post/v1/post.proto"
    post.write_text(post.read_text().replace("string text = 5", "string text = 50"))
    assert '"text"' in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
