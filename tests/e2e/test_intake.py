import yaml
from playwright.sync_api import expect

from tests.e2e.instance import PASSWORD


def test_a_contributor_uploads_files_and_writes_a_note_on_a_phone(running, visit):
    page = visit(running, "demo-support", path="/libraries/", viewport={"width": 375, "height": 700})
    files = {"<b>oars.txt": b"Oars are varnished yearly.", "empty.txt": b""}
    chosen = [{"name": name, "mimeType": "text/plain", "buffer": content} for name, content in files.items()]
    page.get_by_label("Upload files").set_input_files(chosen)

    results = page.get_by_role("list", name="Uploads").get_by_role("listitem")
    expect(results).to_contain_text(["added", "It is empty."])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download <b>oars.txt").click()
    assert download.value.path().read_bytes() == files["<b>oars.txt"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    page.get_by_role("link", name="Write a note").click()
    page.get_by_label("Title").fill("Kayak hire")
    page.get_by_label("Text").fill("Kayaks go out at nine.")
    page.get_by_role("button", name="Save the note").click()
    page.get_by_role("link", name="Edit kayak-hire.md").click()
    expect(page.get_by_label("Text")).to_have_value("Kayaks go out at nine.")
    page.get_by_label("Text").fill("Kayaks go out at ten.")
    page.get_by_role("button", name="Save the note").click()
    page.get_by_role("link", name="kayak-hire.md", exact=True).click()
    expect(page.get_by_text("Kayaks go out at ten.")).to_be_visible()


def test_a_removal_of_most_sources_is_confirmed_in_admin_or_at_the_command_line(running, visit, tmp_path):
    files = [tmp_path / f"{name}.txt" for name in "abcdefg"]
    for file in files:
        file.write_text(f"Shelf {file.stem}.")
    configuration = {
        "workspace": "pruning",
        "users": [{"name": "pruner", "roles": ["steward"]}],
        "connectors": [{"name": "docs", "type": "files", "config": {"path": str(tmp_path)}, "readers": ["everyone"]}],
    }
    running.run("apply", "-", stdin=yaml.safe_dump(configuration))
    running.give_password("pruner")
    sync = ["sync", "docs", "-w", "pruning"]
    running.run(*sync)

    for file in files[:4]:
        file.unlink()
    assert "--confirm-removal" in running.run(*sync, succeeds=False).stderr
    page = visit(running, "pruner", PASSWORD, "/notices/")
    page.get_by_role("link", name="would remove most of its sources").click()
    expect(page.get_by_text("d.txt")).to_be_visible()
    page.get_by_role("button", name="Confirm the removal").click()
    expect(page.get_by_text("4 removed")).to_be_visible()

    for file in files[4:6]:
        file.unlink()
    running.run(*sync, succeeds=False)
    assert running.json(*sync, "--confirm-removal")["removed"] == 2
