"""Whatever is lost, repeated or renumbered on the way, a door's crossings are taken exactly once."""

import random

import pytest

from doorsill.occupancy.door_account import DoorAccount, LineTotals, Missed


class Follower:
    def __init__(self):
        self.account, self.taken, self.now = DoorAccount(), [0, 0], 1e9

    def wait(self, seconds):
        self.now += seconds
        if self.account.is_overdue(self.now, has_backlog=False):
            self.book()

    def book(self):
        if missed := self.account.give_up_waiting(self.now):
            self.taken = [self.taken[0] + missed.went_in, self.taken[1] + missed.went_out]

    def crossing(self, ledger, seq, is_in):
        if self.account.is_ahead(ledger, seq):
            self.book()
        if self.account.take_crossing(ledger, seq, is_in, self.now):
            self.taken[0 if is_in else 1] += 1

    def totals(self, went_in, went_out, ledger, seq):
        self.account.take_totals(LineTotals(went_in, went_out, ledger, seq, round(self.now * 1000)), self.now)


@pytest.mark.parametrize("seed", range(200))
def test_any_mixture_of_troubles_gives_the_true_sums(seed):
    chance, follower = random.Random(seed), Follower()
    ledger, seq, totals, truth = "0", 0, [40, 30], [0, 0]
    follower.totals(*totals, ledger, seq)
    for _ in range(30):
        trouble = chance.choice(["none", "none", "unheard", "backlog", "repeats", "new ledger", "from zero"])
        if trouble in ("new ledger", "from zero"):
            follower.wait(60)
            ledger, seq = str(int(ledger) + 1), 0
            totals = [0, 0] if trouble == "from zero" and min(totals) > 8 else totals
        crossings = []
        for _ in range(chance.randrange(1, 8)):
            seq, is_in = seq + chance.randrange(1, 3), chance.random() < 0.5  # other lines take some numbers
            crossings.append((ledger, seq, is_in))
            totals[not is_in] += 1
            truth[not is_in] += 1
        follower.wait(chance.choice([0.01, 1, 10]))
        if trouble == "backlog":
            follower.totals(*totals, ledger, seq)
        for crossing in [] if trouble == "unheard" else crossings * (2 if trouble == "repeats" else 1):
            if trouble == "none" or chance.random() < 0.8:
                follower.crossing(*crossing)
        follower.totals(*totals, ledger, seq)
    follower.wait(60)
    assert follower.taken == truth


def test_what_is_missed_is_booked_from_the_doors_last_word_and_not_from_when_that_was_heard_again():
    account, retained = DoorAccount(), LineTotals(1, 0, "a", 1, time=1_000_000)
    for now_unix in (1000, 5000):
        account.take_totals(retained, now_unix)
    account.take_totals(LineTotals(4, 0, "a", 4, time=6_000_000), 7000)
    assert account.give_up_waiting(7003) == Missed(1000, 6000, 3, 0)


def test_absurd_totals_are_refused_whether_they_pass_or_stay():
    follower = Follower()
    follower.totals(5, 5, "a", 10)
    for base in (5, 10**12):  # the door goes on as before, or from there
        follower.totals(10**12, 5, "a", 10**6)
        follower.wait(5)
        assert follower.account.refused
        for number in (1, 2):
            follower.crossing("a", base + 10 + number, True)
            follower.totals(base + number, 5, "a", base + 10 + number)
            follower.wait(5)
        assert not follower.account.refused
    assert follower.taken == [4, 0]


def test_a_crossing_with_an_absurd_number_does_not_stop_the_door():
    follower = Follower()
    follower.totals(0, 0, "a", 0)
    follower.crossing("a", 2**50, False)
    for seq in range(1, 21):
        follower.crossing("a", seq, True)
        follower.totals(seq, 0, "a", seq)
        follower.wait(10)
    assert follower.taken == [20, 1]
