import socket

from runbell.daemon.site import Site


def test_a_listeners_error_goes_when_its_port_is_free_or_it_is_no_longer_wanted(clock, caplog):
    site = Site(clock.app, "hooks", 0)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        site.keep("127.0.0.1", port)
        site.keep("127.0.0.1", port)
        assert [site.error] == caplog.messages
        site.close()
        assert site.error is None
        site.keep("127.0.0.1", port)
        assert "Cannot listen" in site.error
    site.keep("127.0.0.1", port)
    assert (site.error, site.url) == (None, f"http://127.0.0.1:{port}")
    site.close()
