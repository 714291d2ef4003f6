from runbell.web.pages.markup import with_code


def test_only_the_backticks_of_a_message_become_markup():
    assert with_code("Use `a <b>` & ``` <i>") == "Use <code>a &lt;b&gt;</code> &amp; ``` &lt;i&gt;"
