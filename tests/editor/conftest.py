import asyncio

import pytest
import pytest_asyncio

from tests.editor.client import started


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def session():
    editor = await started("visual-studio-code")
    yield editor
    await asyncio.wait_for(editor.client.shutdown_session(), 20)
    await editor.client.stop()


@pytest.fixture
def editor(session, capfd):
    yield session
    assert not session.client.messages and "Traceback" not in capfd.readouterr().err
