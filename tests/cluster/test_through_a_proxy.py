import asyncio
from contextlib import closing

import pytest

from runbell.base.config import ClusterConfig
from runbell.base.home import Home
from runbell.cluster.connection import connect
from tests.network.servers import Server


@pytest.mark.slow
def test_temporal_is_reached_through_the_proxy_in_the_env_file(site):
    address, home = "temporal.test:7233", Home(site.owner.home)
    with closing(Server(tunnels={address: site.server.port})) as proxy:
        home.env.write_text(f"https_proxy=http://me:secret@127.0.0.1:{proxy.port}\n")

        async def is_healthy():
            return await (await connect(home, ClusterConfig(address))).service_client.check_health()

        assert asyncio.run(is_healthy())
    assert (proxy.targets[0], proxy.requests[0][1]["Proxy-Authorization"]) == (address, "Basic bWU6c2VjcmV0")
