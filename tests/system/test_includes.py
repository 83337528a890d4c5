"""scripts/check-includes, on made-up trees."""

import pytest

from harness import ROOT


@pytest.mark.parametrize(
    ("source", "header", "status"),
    [
        ("interpose/kinds/fd/a.cpp", "interpose/record/event.h", 0),
        ("interpose/record/a.cpp", "interpose/kinds/fd/descriptors.h", 1),
        ("report/analyze/job/a.cpp", "report/render/text.h", 1),
        ("report/trace/a.cpp", "interpose/format/v2.h", 0),
        ("report/render/a.cpp", "interpose/format/v2.h", 1),
        ("report/trace/a.cpp", "interpose/tables/free_list.h", 1),
        ("interpose/unlisted/a.cpp", "interpose/sys/raw.h", 1),
    ],
)
def test_direction(tracer, tmp_path, source, header, status):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f'#include "{header}"\n')
    result = tracer.untraced(ROOT / "scripts/check-includes", tmp_path).expect(status)
    assert (source in result.stdout + result.stderr) == bool(status)
