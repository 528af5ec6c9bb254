import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.batch import Batch
from curate.buffers import TEXT
from curate.steps.pii import Pii
from curate.text import pii

# Made up, and put together here so that no scanner takes this file for a leak.
RANDOM = "Zx81Qm4Tb7Lw2Rk9Vn5Hc3Jd6Fg0Ps1Ya8Ue4Io7"
KEYS = [
    "AKIA" + RANDOM.upper()[:16],
    "ghp_" + RANDOM[:36],
    "github_pat_" + RANDOM + "_" + RANDOM,
    "sk-" + RANDOM,
    "sk-proj-" + RANDOM + "-_" + RANDOM,
    "sk_live_" + RANDOM[:24],
    "xoxb-" + "1234567890-" + RANDOM[:24],
    "AIza" + RANDOM[:35],
    "hf_" + RANDOM[:34],
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
]
KEY_BLOCK = "-----BEGIN RSA PRIVATE " + f"KEY-----\n{RANDOM}+/\n{RANDOM}\nAb==\n-----END RSA PRIVATE KEY-----"
EMAIL, IP, SECRET = "email@example.com", "192.0.2.1", "<SECRET>"

MASKED = [
    ("Write to {}.", "jane.doe+news@mail.uni-bonn.de", EMAIL),
    ("<{}>", "o'brien@firm.co.uk", EMAIL),
    ("x = '{}'", "JOHN_D@FIRM.COM", EMAIL),
    ("mailto:{}?subject=hi", "a@b.com", EMAIL),
    ("ask...{}(at work)", "bob@firm.org", EMAIL),
    ("{}", "josé.müller@bücher.example", EMAIL),
    ("请联系{}谢谢", "12345@qq.com", EMAIL),
    ("{}", "wang@163.com", EMAIL),
    ("{}", "ann@self.com", EMAIL),
    ("{}:hunter2", "bob@studio.photography", EMAIL),
    ('"To:\\n{}"', "bob@firm.io", EMAIL),
    ("/unsubscribe?to={}&x=1", "bob%40firm.com", EMAIL),
    ("It came from {}.", "93.184.216.34", IP),
    ("{}", "8.8.8.8", IP),
    ("nameserver {}", "1.1.1.1", IP),
    ("http://{}/a", "3.5.7.9", IP),
    ("{}:8080", "3.5.7.9", IP),
    ("the version at {} is old", "151.101.1.69", IP),
    ("[{}]:443", "2606:4700:4700::1111", IP),
    ("from {}.", "2a00:1450:4001:081b:0000:0000:0000:200e", IP),
    ("route {}/32", "2a00:1450::", IP),
    ("aws_secret_access_key = {}\n", RANDOM[:38] + "/+", SECRET),
    ("postgres://app:{}@db.internal.net/x", "s3cr3t!", SECRET),
    ("a\n{}\nb", KEY_BLOCK, SECRET),
    ('"key": "{}\\n"', KEY_BLOCK.replace("\n", "\\n"), SECRET),
    ("cut short: {}", KEY_BLOCK[:60], SECRET),
    *(('token="{}";', key, SECRET) for key in KEYS),
]
LEFT_ALONE = [
    "@pytest.mark.slow\n+@app.route('/')\n'\\n@functools.cache'",
    "y = A@B.T + x@self.weight + W@x.mean(0) + a @ b.T + q@keys.transpose(1, 2) + x@np.eye(3)",
    "git clone git@github.com:org/repo.git; scp a deploy@host.example.org:/srv",
    "npm i pkg@1.2.3 @scope/pkg@2.0.0-beta.rc uses: actions/checkout@v4.x logo@2x.png getty@tty1.service",
    "https://medium.com/@someone.else and https://user:password@example.org",
    'version 93.1.2.40, v77.3.4.5, Chrome/120.0.6.109, numpy==41.26.4.1, AssemblyVersion("44.0.30.1")',
    "4.2.1.3 Results\nSee section 45.2.1.3, § 52.1.2.3 and Firefox 2.0.0.11. Nero 8.3.6.0 is out.",
    "1.3.6.1.4.1.311 and 300.1.2.3 and 88.06.174.02 and 1.2.3",
    "10.0.0.1 127.0.0.1 192.168.1.1 172.16.5.4 169.254.0.1 224.0.0.1 255.255.255.0 0.0.0.0",
    "x[::2], x[2000::10], x[2048:4096:2], std::vector, 2019:01:02, 2024:10:11:12:13:14, ::1, fe80::1, 2001:db8::1",
    "sk-learn-is-a-library-for-machine-learning hf_hub_download_with_a_very_long_name task-" + RANDOM,
    "if line == '-----BEGIN PRIVATE " + "KEY-----': return parse(line)",
    "d41d8cd98f00b204e9800998ecf8427e 550e8400-e29b-41d4-a716-446655440000",
]


def masked(texts):
    return pii.mask(pa.array(texts, TEXT)).to_pylist()


@pytest.mark.parametrize(("around", "private", "placeholder"), MASKED, ids=range(len(MASKED)))
def test_private_data_is_replaced_and_nothing_around_it(around, private, placeholder):
    assert masked([around.format(private)]) == [around.format(placeholder)]


@pytest.mark.parametrize("text", LEFT_ALONE, ids=range(len(LEFT_ALONE)))
def test_versions_sections_and_code_are_left_alone(text):
    assert masked([text]) == [text]


PARTS = [*(private for _, private, _ in MASKED), *"@.:%é東 \n", "93.184.", "216.34", "bob", "firm.com"]


@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=6).map("".join), max_size=8), st.integers(1, 50))
def test_a_document_is_masked_alike_alone_in_any_batch_and_at_any_span(texts, span):
    alone = [masked([text])[0] for text in texts]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pii, "_SPAN", span)
        together = pii.mask(pa.array(["bob@firm.com", *texts, "1"], TEXT)[1:-1])
    together.validate(full=True)
    assert together.to_pylist() == alone


def test_replacements_are_counted_and_masking_again_finds_nothing():
    batch = Batch.of(["a@b.com c@d.org 93.184.216.34", "", KEYS[0]])
    columns = Pii().measure(batch)
    assert columns["pii_masked"].tolist() == [3, 0, 1]
    assert batch.counts == {"emails": 2, "ips": 1, "secrets": 1}
    assert not Pii().measure(batch.with_columns(columns))["pii_masked"].any()


def test_kinds_and_placeholders_can_be_chosen():
    columns = Pii(kinds="ips", placeholders={"ips": "‹IP›"}).measure(Batch.of(["a@b.com 93.184.216.34"]))
    assert columns["text"].to_pylist() == ["a@b.com ‹IP›"]


def test_nulls_stay_null():
    assert masked([None, "a@b.com"]) == [None, EMAIL]


@pytest.mark.parametrize("unit", ["a", "a@", "1.", "2000:x", "eyJ", "a.", "-----BEGIN PRIVATE " + "KEY----- "])
def test_long_runs_of_near_misses_pass_unchanged(unit):
    """A pattern that backtracked would not finish."""
    text = unit * (200_000 // len(unit))
    assert masked([text]) == [text]
