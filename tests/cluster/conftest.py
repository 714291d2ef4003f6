from contextlib import closing

import pytest

from tests.cluster.site import Site


@pytest.fixture
def site(tmp_path):
    with closing(Site(tmp_path)) as site:
        site.server.start()
        yield site
