"""Many jobs and many requests. tests/slow/test_soaks.py runs the same loads for longer."""

from soaks import check_jobs_outlast_kills, usage_after_requests


def test_jobs_outlast_kills(server):
    check_jobs_outlast_kills(server, jobs=160, kills=4)


def test_requests_leave_no_descriptor_open(server):
    (_, warm_descriptors), (_, descriptors) = usage_after_requests(server, 300, 500)
    assert descriptors == warm_descriptors
