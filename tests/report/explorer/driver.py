"""The page, as a user works and reads it."""

from pathlib import Path

import numpy as np

from tests.api.bench.builders import read_rows


class Explorer:
    def __init__(self, page, run, faults):
        self.page, self.faults = page, faults
        page.goto(Path(run, "private/explore.html").absolute().as_uri())

    def choose(self, **options):
        for name, label in options.items():
            self.page.select_option(f"[name={name}]", label=str(label), force=True)
        return self

    def text(self, selector):
        return self.page.inner_text(selector)

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def ids(self):
        return self.texts("#grid .id")

    def matrix(self):
        counts = [int(text.replace(",", "")) for text in self.texts("#matrix button")]
        return np.reshape(counts, (-1, round(len(counts) ** 0.5)))

    def rates(self):
        """Sensitivity, specificity and accuracy."""
        return self.texts("#rates dd")

    def exported(self):
        with self.page.expect_download() as download:
            self.page.click("#export")
        return read_rows(download.value.path())

    def broken_pictures(self):
        tried = "images => Promise.allSettled(images.map(image => image.decode()))"
        images = self.page.locator("img")
        assert images.count()
        return [each for each in images.evaluate_all(tried) if each["status"] != "fulfilled"]
