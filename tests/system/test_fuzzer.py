"""A short, seeded run of the fuzzer, from the reader to every renderer."""

from harness import ROOT, with_fixed_addresses


def test_damaged_traces(tracer, fuzzers):
    (tracer.folder / "corpus").mkdir()
    options = ["-seed=1", "-runs=2000", "-entropic=0", "-max_len=140000", "-timeout=60"]
    command = [fuzzers / "reader_fuzz", *options, "corpus", ROOT / "tests/fixtures"]
    env = {"STORED_TRACE": ROOT / "tests/fixtures/v2"}
    result = tracer.untraced(*with_fixed_addresses(), *command, env=env, timeout=900)
    assert "Done 2000 runs" in result.expect(0).stderr
