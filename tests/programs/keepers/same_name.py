"""Only another list of the same name is filled by that name, and no growth of this one is seen."""

from pace import steps


class Menu:
    def __init__(self):
        self.entries = []
        self.entries.append("quit")


class Journal:
    def __init__(self):
        self.entries = [None] * 40000
        del self.entries[20001:]

    def write(self, entry):
        log = self.entries
        log.append(entry)


menu, journal = Menu(), Journal()
for step in steps():
    journal.write(bytes([step % 256]) * (256 << 10))  # @leaks
