import pytest

from tests.browser import Visit, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    visits = []

    def open_page(path, width=1100):
        visits.append(Visit(browser, path, width))
        return visits[-1]

    yield open_page
    for each in visits:
        each.close()
