"""Recipe edits made through the command line, and their effect on the resolved entities."""

import json
import shutil

import pytest

from erdesk import Workspace
from erdesk.errors import RecipeError
from erdesk.recipe import edits
from tests.recipe.conftest import SHOP_CSV
from tests.support.source_files import write_source_file

NOOR_KEYS = {"a1", "a2"}


@pytest.fixture
def workspace_directory(get_workspace_template, tmp_path):
    def resolve_shop(workspace):
        workspace.load(write_source_file(workspace.directory.parent, "shop.csv", SHOP_CSV))
        workspace.resolve()

    template = get_workspace_template("recipe", resolve_shop)
    return shutil.copytree(template / "workspace", tmp_path / "work")


@pytest.fixture
def run_recipe_command(run_cli, workspace_directory):
    return lambda *arguments, ok=True: run_cli(
        "recipe", *arguments, "-w", workspace_directory, ok=ok
    )


@pytest.fixture
def resolve_workspace(workspace_directory, resolve_clusters):
    def resolve_workspace():
        with Workspace(workspace_directory) as workspace:
            return resolve_clusters(workspace)

    return resolve_workspace


def test_must_agree_field_separates_records(run_recipe_command, resolve_workspace):
    assert resolve_workspace() == [NOOR_KEYS]
    run_recipe_command("map", "shop", "Size", "size", "--kind", "category")
    run_recipe_command("field", "size", "--must-agree")
    assert resolve_workspace() == []
    run_recipe_command("field", "size", "--remove")
    assert resolve_workspace() == [NOOR_KEYS]


def test_must_agree_applies_to_derived_field(run_recipe_command, resolve_workspace):
    run_recipe_command("derive", "shop", "stay", "days(Left, Joined)", "--kind", "number")
    run_recipe_command("field", "stay", "--must-agree")
    assert resolve_workspace() == []
    run_recipe_command("derive", "shop", "stay", "year(Joined)")
    assert resolve_workspace() == [NOOR_KEYS]


def test_proves_field_merges_records(run_recipe_command, resolve_workspace):
    run_recipe_command("derive", "shop", "badge", "if(Size = 'L', 'B-7731', '')", "--kind", "code")
    run_recipe_command("field", "badge", "--proves")
    assert resolve_workspace() == [NOOR_KEYS, {"a3", "a4"}]


def test_duplicate_free_source_has_no_internal_matches(run_recipe_command, resolve_workspace):
    run_recipe_command("source", "shop", "--duplicate-free")
    assert resolve_workspace() == []
    run_recipe_command("source", "shop", "--no-duplicate-free")
    assert resolve_workspace() == [NOOR_KEYS]


def test_blocked_values_and_ignored_fields_are_not_evidence(
    run_recipe_command, run_cli, workspace_directory, read_export, tmp_path
):
    def export_signals():
        run_cli("resolve", "-w", workspace_directory, "--out", tmp_path / "out", "--only", "edges")
        return " ".join(row["signal"] for row in read_export(tmp_path / "out" / "edges.csv"))

    assert "phone" in export_signals() and "email" in export_signals()
    run_recipe_command("block", "phone", "(415) 555 0132")
    assert "same phone" not in export_signals()
    run_recipe_command("forget", "phone", "(415) 555 0132")
    run_recipe_command("field", "email", "--ignore")
    assert "phone" in export_signals() and "email" not in export_signals()


def test_show_prints_edited_settings(run_recipe_command):
    run_recipe_command("caution", "-2")
    run_recipe_command("guard", "generation", "off")
    run_recipe_command("allow", "email", "a@example.com", "b@example.com")
    run_recipe_command("source", "shop", "--date-order", "dmy", "--phone-region", "uk")
    run_recipe_command("field", "phone", "--weight", "0.5")
    run_recipe_command("unmap", "shop", "Zip")
    recipe_json = json.loads(run_recipe_command("show", "--json").out)
    assert (recipe_json["matching"]["caution"], recipe_json["matching"]["weights"]) == (
        -2,
        {"phone": 0.5},
    )
    assert recipe_json["matching"]["guards_off"] == ["generation"]
    assert "postcode" not in recipe_json["sources"]["shop"]["columns"]
    text = run_recipe_command("show").out
    assert "phone_region = GB" in text and "a@example.com, b@example.com" in text
    run_recipe_command("guess")
    assert json.loads(run_recipe_command("show", "--json").out)["sources"]["shop"]["columns"][
        "postcode"
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["map", "shop", "Phnoe", "phone"], "sources.shop.columns.phone: “Phnoe” is not a column"),
        (["map", "shopp", "Phone", "phone"], "Did you mean “shop”?"),
        (["map", "shop", "Size", "shoe_size"], "nor one listed under [fields]"),
        (["unmap", "shop", "cluster"], "not a mapped column"),
        (["derive", "shop", "postcode", "left(Zipp, 3)"], "Did you mean “Zip”?"),
        (["field", "emale", "--no-ignore"], "Did you mean “email”?"),
        (["guard", "triplets", "off"], "not a guard"),
        (["source", "shop", "--groups", "clusters"], "Did you mean “cluster”?"),
    ],
)
def test_invalid_edit_is_rejected_without_changing_file(
    loaded_workspace, run_cli, arguments, message
):
    original_bytes = loaded_workspace.recipe.path.read_bytes()
    loaded_workspace.close()
    assert message in run_cli("recipe", *arguments, "-w", loaded_workspace.directory, ok=False).err
    assert loaded_workspace.recipe.path.read_bytes() == original_bytes


def test_unknown_column_in_file_fails_resolve(loaded_workspace):
    path = loaded_workspace.recipe.path
    path.write_text(path.read_text("utf-8").replace('"E-mail"', '"Email"'), "utf-8")
    with pytest.raises(RecipeError, match=r"sources\.shop\.columns\.email.*Did you mean “E-mail”"):
        loaded_workspace.resolve()


def test_functions_command_lists_usage(run_cli):
    assert "days(end, start)" in run_cli("recipe", "functions").out


def test_saved_recipe_applies_to_renamed_file(run_recipe_command, run_cli, shop_path, tmp_path):
    run_recipe_command("unmap", "shop", "Phone")
    run_recipe_command("caution", "3")
    run_recipe_command("save", tmp_path / "saved.toml")
    export = shop_path.rename(tmp_path / "export 2027-02.csv")
    run_cli("resolve", export, "-w", tmp_path / "next", "--recipe", tmp_path / "saved.toml")
    with Workspace(tmp_path / "next") as workspace:
        applied_recipe = workspace.resolver.result.recipe
    assert list(applied_recipe.sources) == ["export 2027-02"]
    assert (
        "phone" not in applied_recipe.get_mapped_fields() and applied_recipe.matching.caution == 3
    )


def test_save_as_does_not_overwrite_non_toml_file(loaded_workspace, shop_path):
    with pytest.raises(RecipeError, match="would be lost"):
        loaded_workspace.recipe.save_as(shop_path)
    assert shop_path.read_text("utf-8").startswith("id,")


def test_saved_recipe_reports_missing_column(loaded_workspace, write_source, tmp_path):
    later_path = write_source(
        "later.csv", "id,Full name,E-mail,Telephone,Zip,Joined\n1,Al Roy,,,,\n"
    )
    with Workspace(tmp_path / "next") as workspace, pytest.raises(RecipeError, match="“Phone”"):
        workspace.load(later_path, recipe=loaded_workspace.recipe.path)


def test_sources_with_equal_columns_are_matched_by_name_or_rejected(workspace, shop_path, tmp_path):
    def copy_shop_file(name):
        (tmp_path / name).write_bytes(shop_path.read_bytes())
        return tmp_path / name

    workspace.load(copy_shop_file("north_jan.csv"), copy_shop_file("south_jan.csv"))
    saved_recipe = workspace.recipe.update(
        lambda recipe: edits.set_source(recipe, "south_jan", date_order="dmy")
    )
    with Workspace(tmp_path / "next") as next_workspace:
        with pytest.raises(RecipeError, match="--source"):
            next_workspace.load(copy_shop_file("export.csv"), recipe=saved_recipe)
        next_workspace.load(
            copy_shop_file("South-February.csv"),
            copy_shop_file("north_feb.csv"),
            recipe=saved_recipe,
        )
        orders = {
            name: rules.date_order for name, rules in next_workspace.recipe.read().sources.items()
        }
    assert orders == {"South-February": "dmy", "north_feb": "auto"}
