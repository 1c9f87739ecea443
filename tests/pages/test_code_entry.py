from tests.support.pages import Visitor, text_of


def test_a_code_is_found_however_it_is_typed(site):
    alice, code = Visitor(site), site.start_device()["user_code"]
    spellings = [
        code.lower(),
        code.replace("-", ""),
        f"  {code.replace('-', ' ')}\r\n",
        code.replace("-", "\N{EN DASH}"),
        f"\ufeff{code}\N{NO-BREAK SPACE}",
        " ".join(code),
        "".join(chr(ord(letter) + 0xFEE0) for letter in code),
    ]
    for typed in spellings:
        assert code in text_of(alice.get(alice.post("/device", user_code=typed).headers["location"]))


def test_a_wrong_code_gets_a_plain_message(site):
    alice = Visitor(site)
    for typed, message in [
        ("BBBB-BBBB", "That code was not found"),
        ('"><script>', "That code was not found"),
        ("\N{KEY}", "That code was not found"),
        ("  ", "Enter the code that your device shows"),
        ("B" * 5000, "That is too long"),
        ("BBBB\0", "NUL character"),
    ]:
        reply = alice.post("/device", user_code=typed)
        assert reply.status_code == 400
        assert message in text_of(reply)
        assert "<script>" not in reply.text


def test_an_old_code_is_said_to_have_expired(site):
    code = site.start_device()["user_code"]
    site.clock.advance(601)
    assert "That code has expired" in text_of(Visitor(site).post("/device", user_code=code))


def test_guessing_is_cut_off_with_a_time_to_wait(site):
    alice = Visitor(site)
    replies = [alice.post("/device", user_code="BBBB-BBBB") for _ in range(11)]
    assert [reply.status_code for reply in replies] == [400] * 10 + [429]
    assert int(replies[-1].headers["retry-after"]) > 0
    assert "Try again in" in text_of(replies[-1])
