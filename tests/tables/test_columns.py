"""Each kind of column, in the forms in which people write it."""

import datetime
import io
import warnings
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars
import pyarrow as pa
import pytest
from pyarrow import parquet
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmcurves import SVC, DataError, TablePreparer, TableWarning, load_model, read_table, save_model

pytestmark = pytest.mark.filterwarnings("ignore::svmcurves.TableWarning")
EPOCH = pd.Timestamp("1970-01-01")
SWAPPED = str.maketrans(",.", ".,")
RANDOM = np.random.default_rng(0)
AMOUNTS = np.exp(RANDOM.normal(7, 1.5, 60)).round(2)
SIGNED = AMOUNTS * np.resize([1, 1, -1, 0], 60)
MOMENTS = pd.Timestamp("2019-03-05") + pd.to_timedelta(RANDOM.integers(4 * 365 * 1440, size=120), "min")
DAYS = MOMENTS.normalize()
MONTHS = pd.date_range("2015-01-01", periods=60, freq="MS")


def plain(cells, name="x", **options):
    """A preparer that leaves the values as it read them."""
    return TablePreparer(standardize=False, **options).fit(pd.DataFrame({name: cells}))


def values(cells, name="x", preparer=None):
    preparer = preparer or plain(cells, name)
    return preparer.transform(pd.DataFrame({name: cells}))[name].to_numpy()


def days_of(moments):
    return ((moments - EPOCH) / pd.Timedelta(days=1)).to_numpy()


@pytest.fixture
def through_csv(tmp_path):
    def through_csv(cells, separator=",", **options):
        labels = np.resize(["a", "b"], len(cells))
        pd.DataFrame({"x": cells, "label": labels}).to_csv(tmp_path / "t.csv", sep=separator, index=False)
        return read_table(tmp_path / "t.csv", **options)["x"].tolist()

    return through_csv


# Numbers


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("form", ["{:,} €", "{:,}", "€ {:,}", "{:,} kg"])
@pytest.mark.parametrize("mark", ".,")
def test_thousands_go_on_from_the_smaller_whole_numbers(through_csv, separator, form, mark):
    amounts = [950, 1200, 6718, 480, *range(700, 3000, 170)]
    assert through_csv([form.format(one).replace(",", mark) for one in amounts], separator) == amounts


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["6,718", "1,200"], ",", [6718, 1200]),
        (["$6,718", "$1,200"], ";", [6718, 1200]),
        (["1.250", "2", "3.125"], ",", [1.25, 2, 3.125]),
        (["7.123", "-999", "6.981"], ",", [7.123, -999, 6.981]),
        (["$3.459", "$3.599"], ",", [3.459, 3.599]),
        (["1.200 €", "2.350 €"], ",", None),
        (["1.200", "2.350"], ";", None),
        (["1,200", "2,350"], "\t", None),
    ],
)
def test_a_mark_that_no_cell_proves(through_csv, cells, separator, expected):
    if expected is not None:
        assert through_csv(cells, separator) == expected
        return
    with pytest.raises(DataError, match=r"may be a decimal mark or group thousands.*`decimal="):
        through_csv(cells, separator)
    thousands = "," if "." in cells[0] else "."
    assert through_csv(cells, separator, decimal=thousands) == [1200, 2350]


@pytest.mark.parametrize(
    "form",
    [
        "₹{:,.2f}",
        "₩{:.2f}",
        "R$ {:,.2f}",
        "US${:,.2f}",
        "SEK {:.2f}",
        "Rs. {:,.2f}",
        "{:.2f} zł",
        "{:,.2f}₺",
        "ALL {:.2f}",
    ],
)
@pytest.mark.parametrize("has_commas", [False, True])
def test_any_currency(through_csv, form, has_commas):
    prefix = form[: form.index("{")]
    cells = [form.format(one).removeprefix(prefix) for one in AMOUNTS]
    cells = [prefix + (cell.translate(SWAPPED) if has_commas else cell) for cell in cells]
    assert through_csv(cells) == AMOUNTS.tolist()


@pytest.mark.parametrize(
    "negative", [" $({:,.2f})", "(${:,.2f})", "{:.2f}-", "-${:.2f}", "$-{:.2f}", "−{:.2f} €"]
)
def test_an_accountants_negatives_and_zeros(through_csv, negative):
    cells = [f" ${one:,.2f} " if one > 0 else negative.format(-one) if one else " $ -   " for one in SIGNED]
    assert through_csv(cells) == SIGNED.tolist()


def test_multiples_are_numbers_but_seats_and_units_are_not(through_csv):
    assert through_csv(["10.2K", "950", "1.5M", "3k"]) == [10_200, 950, 1_500_000, 3000]
    assert through_csv(["$2M", "$1.25bn"]) == [2e6, 1.25e9]
    assert through_csv(["12B", "12A", "7B", "30C"]) == ["12B", "12A", "7B", "30C"]
    assert through_csv([f"{one} K" for one in range(280, 300)]) == list(range(280, 300))


@pytest.mark.parametrize("code", [-9, -99, -999, -9999, 99, 999, 99999])
def test_a_code_far_from_the_other_values_is_missing(code):
    readings = np.random.default_rng(1).normal(7, 0.4, 100).round(2)
    coded, gappy = (np.where(np.arange(100) % 20 == 0, filler, readings) for filler in (code, np.nan))
    with pytest.warns(TableWarning, match="taken for a missing cell"):
        preparer = plain(coded)
    assert np.array_equal(values(coded, preparer=preparer), values(gappy))
    assert values([code], preparer=plain(readings)) == pytest.approx(readings.mean())


def test_a_code_among_values_of_its_size_is_a_value():
    for column in (np.arange(100.0), np.arange(-999.0, 0, 10), np.arange(9.0, 1000, 10)):
        assert np.array_equal(values(column), column)


@pytest.mark.parametrize("odd", ["unknown", "<1.0", "inf", "12 lb"])
def test_one_odd_cell_in_new_rows_is_missing(odd):
    preparer = plain([1.5, 2.5, 5.0])
    with pytest.warns(TableWarning, match="row 2.*count as missing"):
        assert values(["4", odd, "1,5"], preparer=preparer).tolist() == [4, 3, 1.5]


def test_another_column_under_the_same_name_is_refused():
    with pytest.raises(DataError, match="nor are most of its cells"):
        values(["north", "south", "east", "3"], preparer=plain([1.5, 2.5]))


def test_the_training_size_settles_a_mark_in_new_rows():
    assert values(["1.200"], preparer=plain([950, 1400])) == 1200
    assert values(["1.200"], preparer=plain([1, 3])) == 1.2


# Dates


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%d.%m.%y"),
        *("%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%y-%m-%d", "%d%b%Y", "%d-%b-%y", "%d %B %Y", "%B %d, %Y"),
        *(
            "%b. %d %Y",
            "%Y-%b-%d",
            "%Y年%m月%d日",
            "%Y년 %m월 %d일",
            "%A, %d %B %Y",
            "%a %m/%d/%Y",
            "%Y-%m-%d (%a)",
        ),
    ],
)
def test_every_form_of_a_day(form):
    cells = DAYS.strftime(form)
    assert np.array_equal(values(cells), days_of(DAYS))
    assert np.array_equal(values(cells, preparer=plain(DAYS)), days_of(DAYS))
    assert np.array_equal(values(cells[:1], preparer=plain(cells)), days_of(DAYS[:1]))


@pytest.mark.parametrize("form", ["%Y-%m", "%b-%y", "%m/%Y", "%B %Y", "%Y年%m月", "01/%m/%Y", "%m/01/%y"])
def test_every_form_of_a_month(form):
    assert np.array_equal(values(MONTHS.strftime(form)), days_of(MONTHS))


def test_quarters_and_weeks():
    assert np.array_equal(values(["2022Q3", "Q1 2023"]), days_of(pd.to_datetime(["2022-07", "2023-01"])))
    assert np.array_equal(
        values(["2021-W01", "2020-W53"]), days_of(pd.to_datetime(["2021-01-04", "2020-12-28"]))
    )


@pytest.mark.parametrize(
    "form",
    [
        *(
            "%Y-%m-%dT%H:%M:%S-08:00",
            "%Y-%m-%d %H:%M:%S EST",
            "%Y-%m-%d %H:%M UTC+02:00",
            "%Y-%m-%dT%H:%M:%S.000Z",
        ),
        *("%m/%d/%Y %I:%M %p", "%d.%m.%Y, %H:%M Uhr", "%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S +0100 %Y"),
        *("%d%b%Y:%H:%M:%S", "%Y%m%dT%H%M%S", "%a, %d %b %Y %H:%M:%S GMT", "%B %d, %Y at %I:%M%p"),
    ],
)
def test_a_time_follows_the_clock_as_written(form):
    assert values(MOMENTS.strftime(form)) == pytest.approx(days_of(MOMENTS), abs=1e-9)


def test_a_column_with_a_zone_keeps_its_local_hour():
    assert values(MOMENTS.tz_localize("Asia/Tokyo")) == pytest.approx(days_of(MOMENTS), abs=1e-9)


@pytest.mark.parametrize(
    ("form", "names"),
    [
        ("{}. {} {}", "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"),
        ("{}-{}-{}", "Jan Feb Mrz Apr Mai Jun Jul Aug Sep Okt Nov Dez"),
        (
            "{} de {} de {}",
            "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        ),
        ("{} {} {}", "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc."),
    ],
)
def test_months_in_other_languages(form, names):
    cells = [form.format(day.day, names.split()[day.month - 1], day.year) for day in DAYS]
    assert np.array_equal(values(cells), days_of(DAYS))


@pytest.mark.parametrize(
    "numbers",
    [
        days_of(DAYS) + 25_569,
        DAYS.strftime("%Y%m%d").astype(int),
        days_of(DAYS) * 86_400,
        days_of(DAYS) * 86_400_000,
    ],
    ids=["serial", "digits", "seconds", "milliseconds"],
)
def test_bare_numbers_are_dates_only_under_a_dates_name(numbers):
    for name in ("date", "OrderDate", "created_at"):
        assert np.array_equal(values(numbers, name), days_of(DAYS))
    for name in ("salary", "steps per day"):
        assert np.array_equal(values(numbers, name), numbers)
    assert np.array_equal(values(numbers, preparer=plain(DAYS)), days_of(DAYS))
    assert np.array_equal(values(DAYS, "date", plain(numbers, "date")), days_of(DAYS))


@pytest.mark.parametrize(("first", "years"), [(1940, 65), (1995, 30), (1962, 10), (2020, 20)])
def test_two_digits_get_the_century_that_keeps_the_column_together(first, years, tmp_path):
    days = pd.Timestamp(first, 1, 1) + pd.to_timedelta(
        np.random.default_rng(0).integers(365 * years, size=200), "D"
    )
    short = days.strftime("%m/%d/%y")
    assert np.array_equal(values(short), days_of(days))
    model = make_pipeline(TablePreparer(standardize=False), SVC()).fit(
        pd.DataFrame({"x": days}), days.year % 2
    )
    save_model(model, tmp_path / "model")
    assert np.array_equal(values(short[:3], preparer=load_model(tmp_path / "model")[0]), days_of(days[:3]))


@pytest.mark.parametrize(
    ("cells", "order", "first"),
    [(["03/04/2024", "05/06/2024"], "dmy", "2024-04-03"), (["22/09/21", "21/10/22"], "ymd", "2022-09-21")],
)
def test_two_orders_that_remain_stop_with_the_option(cells, order, first):
    with pytest.raises(DataError, match=f"ambiguous.*`date_order='{order}'`"):
        plain(cells)
    assert values(cells, preparer=plain(cells, date_order=order))[0] == days_of(pd.to_datetime([first]))


def test_the_flag_settles_the_order_in_fit_and_predict(run):
    days = pd.to_datetime([f"2024-{month}-{day}" for month in range(1, 13) for day in range(1, 13)])
    table = pd.DataFrame({"on": days.strftime("%d/%m/%Y"), "label": days.month > 6})
    table.to_csv("t.csv", index=False)
    assert "--date-order 'dmy'" in run("fit t.csv --kernel linear --model m").err
    assert run("fit t.csv --kernel linear --model m --date-order dmy").status == 0
    assert run("predict m t.csv").table["prediction"].tolist() == table["label"].tolist()


@pytest.mark.parametrize("versions", ["1.0.10 1.3.12 2.0.15 2.1.10 3.0.11", "1.3.12 1.3.13 2.1.10 2.1.11"])
def test_version_codes_are_levels(versions):
    names = plain(versions.split() * 5).get_feature_names_out()
    assert names.tolist() == [f"x={one}" for one in versions.split()]


# Durations


@pytest.mark.parametrize(
    ("cells", "minutes"),
    [
        (["58:12", "1:02:03", "59:30"], [58.2, 62.05, 59.5]),
        (["14:30", "09:15:30", "18:00"], [870, 555.5, 1080]),
        (["45:06", "38:30"], [45.1, 38.5]),
        (["3:30.6", "4:00.0"], [3.51, 4]),
        (["1h 30m", "45 min", "PT2H"], [90, 45, 120]),
        (["1 days 02:00:00", "-1 days +23:00:00"], [1560, -60]),
    ],
)
def test_durations(cells, minutes):
    assert 1440 * values(cells) == pytest.approx(minutes)


def test_new_durations_follow_the_training_ones():
    assert 1440 * values(["18:30"], preparer=plain(["58:12", "1:02:03"])) == pytest.approx([18.5])
    assert 1440 * values(["58:12"], preparer=plain(["0:55:00", "1:02:03"])) == pytest.approx([58.2])


# Levels and text


@pytest.mark.parametrize("method", ["standard", "learned"])
@pytest.mark.parametrize("form", ["S{:03}", "north clinic ward {}"])
def test_every_one_of_many_levels_informs_the_model(method, form):
    random = np.random.default_rng(0)
    stores = random.integers(150, size=2000)
    y = random.normal(size=150)[stores] + random.normal(0, 0.2, 2000) > 0
    table = pd.DataFrame({"store": [form.format(store) for store in stores]})
    model = make_pipeline(TablePreparer(method=method), SVC(kernel="linear")).fit(table[:1200], y[:1200])
    assert model.score(table[1200:], y[1200:]) > 0.86
    assert model[-1].n_features_in_ <= 51


def test_a_levels_effect_never_sees_its_own_label():
    random = np.random.default_rng(0)
    table, y = (
        pd.DataFrame({"x": [f"S{k}" for k in random.integers(300, size=900)]}),
        random.integers(2, size=900),
    )
    preparer = TablePreparer()
    assert abs(np.corrcoef(preparer.fit_transform(table, y)["x: effect 1"], y)[0, 1]) < 0.15
    assert np.corrcoef(preparer.transform(table)["x: effect 1"], y)[0, 1] > 0.4


def test_letter_case_tells_levels_apart_only_where_it_is_unusual_or_declared(through_csv, tmp_path):
    assert through_csv(["hid", "hId", "HID", "Hid", "hid"]) == ["hid", "hId", "hid", "hid", "hid"]
    assert plain(["hid", "hId", "had"]).get_feature_names_out().tolist() == ["x=hId", "x=had", "x=hid"]
    rows = "".join(f"{level},{label}\n" for level, label in zip("aAb" * 3, "xXx" * 3, strict=True))
    (tmp_path / "t.arff").write_text(
        f"@relation t\n@attribute g {{a,A,b}}\n@attribute c {{x,X}}\n@data\n{rows}"
    )
    table = read_table(tmp_path / "t.arff")
    assert set(table["c"]) == {"x", "X"}
    assert TablePreparer().fit(table[["g"]]).get_feature_names_out().tolist() == ["g=A", "g=a", "g=b"]


@pytest.mark.parametrize(
    ("verdicts", "others", "space"),
    [
        (["满意", "失望"], "包裹 今天 到了 食物 服务 价格 商店 员工 非常 有点", ""),
        (["おいしい", "まずい"], "この 店 は とても 今日 料理 が でした 少し 値段", ""),
        (["ठीक", "बुरा"], "खाना सेवा दुकान कीमत आज बहुत थोड़ा यह था मिला", " "),
        (
            ["hepatitis B", "hepatitis C"],
            "patient with known chronic acute mild since years treated for",
            " ",
        ),
    ],
)
def test_free_text_in_any_script(verdicts, others, space):
    random = np.random.default_rng(0)
    y = random.integers(2, size=200)
    texts = [
        space.join(random.permutation([verdicts[k], *random.choice(others.split(), 5, False)])) for k in y
    ]
    table = pd.DataFrame({"review": texts})
    assert make_pipeline(TablePreparer(), SVC()).fit(table[:140], y[:140]).score(table[140:], y[140:]) > 0.9


def test_the_two_methods_have_the_same_features():
    table = pd.DataFrame({"on": DAYS[:60], "amount": np.where(SIGNED == 0, np.nan, SIGNED), "same": 1})
    table["remark"] = [f"order {k} came late today" if k % 2 else f"order {k} was fine" for k in range(60)]
    standard, learned = (TablePreparer(method=one).fit(table, SIGNED > 0) for one in ("standard", "learned"))
    assert standard.get_feature_names_out().tolist() == learned.get_feature_names_out().tolist()
    assert {"on: sine of the year", "amount is missing", "remark has late"} < set(standard.transform(table))


# Vectors and other frames


def test_a_column_of_lists_gives_one_number_for_each_place(run):
    vectors = np.random.default_rng(0).standard_normal((80, 4))
    labels = np.where(vectors[:, 2] > 0, "up", "down")
    parquet.write_table(pa.table({"v": [None, *vectors[1:].tolist()], "label": labels}), "t.parquet")
    found = TablePreparer(standardize=False).fit_transform(read_table("t.parquet")[["v"]])
    assert list(found) == ["v[0]", "v[1]", "v[2]", "v[3]"]
    assert np.allclose(found, [vectors[1:].mean(axis=0), *vectors[1:]])
    pd.DataFrame({"v": vectors.tolist()}).to_csv("new.csv", index=False)
    assert run("fit t.parquet --kernel linear --model m").status == 0
    assert np.mean(run("predict m new.csv").table["prediction"] == labels) > 0.9


@pytest.mark.parametrize("fitted_on", [pd.DataFrame, polars.DataFrame, pa.table])
@pytest.mark.parametrize("asked_with", [pd.DataFrame, polars.DataFrame, pa.table])
def test_any_frame_is_matched_by_name(fitted_on, asked_with):
    columns = {"a": AMOUNTS, "b": SIGNED, "shop": ["x", "y", None] * 20, "on": list(DAYS[:60].date)}
    expected = TablePreparer().fit_transform(pd.DataFrame(columns))
    found = TablePreparer().fit(fitted_on(columns)).transform(asked_with(dict(reversed(columns.items()))))
    pd.testing.assert_frame_equal(found, expected)


def exceptions(preparer):
    return {
        "check_transformer_preserve_dtypes": "it gives a DataFrame, which has no single dtype",
        "check_complex_data": "any object is a level",
    }


@parametrize_with_checks(
    [TablePreparer(), TablePreparer(method="learned")], expected_failed_checks=exceptions
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


# Files to be scored


def test_a_file_of_one_column_of_sentences(run, tmp_path):
    random = np.random.default_rng(0)
    words = ["the", "parcel,", "came", "late", "broken", "fine", "again", "shop", "price", "order"]
    texts = np.array([" ".join(random.choice(words, random.integers(3, 8), False)) for _ in range(150)])
    labels = np.where(np.char.find(texts, "broken") >= 0, "claim", "other")
    pd.DataFrame({"message": texts, "label": labels})[:120].to_csv("t.csv", index=False)
    assert run("fit t.csv --kernel linear --model m").status == 0
    for count in (1, 2, 30):
        pd.DataFrame({"message": texts[-count:]}).to_csv("quoted.csv", index=False)
        (tmp_path / "typed.csv").write_text("\n".join(["Message", *texts[-count:]]))
        for name in ("quoted.csv", "typed.csv"):
            assert run(f"predict m {name}").table["prediction"].tolist() == labels[-count:].tolist()
    pd.DataFrame({"message": [texts[0], None, texts[1]]}).to_csv("gap.csv", index=False)
    assert len(run("predict m gap.csv").table) == 3


def test_a_known_level_is_no_total_and_ignored_columns_may_be_absent(run, tmp_path):
    table = pd.DataFrame(
        {"credit": ["Poor", "Average", "Good"] * 20, "debt": AMOUNTS, "land": "NL", "rate": 1}
    )
    table.assign(name=[f"k{k}" for k in range(60)], label=AMOUNTS > 900).to_csv("t.csv", index=False)
    assert run("fit t.csv --kernel linear --model m --use debt").status == 0
    for last, count in (("Average", 4), ("Total", 3)):
        (tmp_path / "new.csv").write_text(f"credit,debt\nGood,2.5\nPoor,7.1\nGood,4\n{last},5.5\n")
        assert len(run("predict m new.csv").table) == count


def test_a_header_in_words_above_a_row_of_units(run, tmp_path):
    pd.DataFrame({"net_pay": AMOUNTS, "a": SIGNED, "b": AMOUNTS[::-1], "label": AMOUNTS > 900}).to_csv(
        "t.csv", index=False
    )
    assert run("fit t.csv --kernel linear --model m --use net_pay").status == 0
    (tmp_path / "new.csv").write_text("Net Pay,A,B\n$,,\n10,1,2\n90000,3,4\n20,5,6\n")
    assert run("predict m new.csv").table["prediction"].tolist() == [False, True, False]


def test_a_long_file_is_scored_in_chunks(run, monkeypatch):
    pd.DataFrame({"a": AMOUNTS, "shop": ["x", "y", "z"] * 20, "label": SIGNED > 0}).to_csv(
        "t.csv", index=False
    )
    assert run("fit t.csv --kernel rbf --model m").status == 0
    whole = run("predict m t.csv --scores").table
    monkeypatch.setattr("svmcurves._tables.preparation._CHUNK_CELLS", 30)
    monkeypatch.setattr("svmcurves._tables.reading.MAX_CELLS", 10_000)
    pd.testing.assert_frame_equal(run("predict m t.csv --scores").table, whole)


# Workbooks, Parquet and code pages


def workbook(path, rows, edit=lambda content: content):
    book, plain = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(plain)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(name, edit(source.read(name)))
    return path


@pytest.mark.parametrize(("stored", "expected"), [(b"0", np.nan), (b"7", 7)])
def test_formulas_that_were_left_at_zero_are_missing(tmp_path, stored, expected):
    def with_results(content):
        for empty in (b"<v></v>", b"<v/>", b"<v />"):
            content = content.replace(b"</f>" + empty, b"</f><v>" + stored + b"</v>")
        return content

    rows = [["a", "b", "label"], *([k, f"=A{k}/3", "xy"[k % 2]] for k in range(2, 8))]
    np.testing.assert_equal(
        read_table(workbook(tmp_path / "t.xlsx", rows, with_results))["b"].tolist(), [expected] * 6
    )


def test_workbook_dates_before_1900(tmp_path):
    days = [datetime.date(year, 5, 17) for year in range(1880, 1920, 3)]
    path = workbook(tmp_path / "t.xlsx", [["born", "change"], *([day, -day.year] for day in days)])
    assert read_table(path).to_dict("list") == {
        "born": list(map(str, days)),
        "change": [-day.year for day in days],
    }


@pytest.mark.parametrize(
    "notes",
    [
        [[], ["Source:", "the clinic", "2024 survey"]],
        [["Note:", "doses are rounded"]],
        [[], ["a", "first group"], ["b", "second group", None, "see the appendix"]],
    ],
)
def test_notes_of_several_cells_under_a_table_are_skipped(tmp_path, notes):
    rows = [["ward", "dose", "label"], *([f"w{k % 3}", k / 2, "xy"[k % 2]] for k in range(20))]
    assert read_table(workbook(tmp_path / "t.xlsx", rows + notes))["dose"].tolist() == [
        k / 2 for k in range(20)
    ]


@pytest.mark.parametrize("has_mimetype", [True, False])
def test_merged_cells_in_an_open_document(tmp_path, has_mimetype):
    def cell(text, more=""):
        return (
            f'<table:table-cell {more} office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
        )

    sites = ["north"] * 3 + ["south"] * 3
    rows = [cell("dose") + cell("site")]
    for k, site in enumerate(sites):
        rows.append(
            cell(k)
            + ("<table:covered-table-cell/>" if k % 3 else cell(site, 'table:number-rows-spanned="3"'))
        )
    body = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    body += "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{k}="urn:oasis:names:tc:opendocument:xmlns:{k}:1.0"' for k in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        if has_mimetype:
            book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">'
            f"{body}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert read_table(tmp_path / "t.ods")["site"].tolist() == sites


def test_sparks_dates_in_the_year_9999(tmp_path):
    ends = pa.array([datetime.datetime(9999, 12, 31), datetime.datetime(2024, 1, 2)], pa.timestamp("us"))
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    parquet.write_table(pa.table({"ends": ends, "fee": [1, 2]}), tmp_path / "t.parquet", **options)
    assert read_table(tmp_path / "t.parquet")["ends"][0].startswith("9999-12-31")


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("cp1252", "München Köln Düsseldorf Zürich"),
        ("cp1251", "Москва Казань Самара Тверь"),
        ("cp1253", "Αθήνα Πάτρα Λάρισα Βόλος"),
        ("gbk", "北京市 上海市 广州市 深圳市"),
        ("cp932", "とうきょう 大阪市 名古屋市 さっぽろ"),
        ("cp949", "서울특별시 부산광역시 인천 대구"),
    ],
)
def test_windows_code_pages(tmp_path, encoding, cities):
    table = pd.DataFrame({"city": cities.split() * 15, "amount": AMOUNTS})
    table.to_csv(tmp_path / "t.csv", index=False, encoding=encoding)
    with pytest.warns(TableWarning, match="is not Unicode, and was read as"):
        assert read_table(tmp_path / "t.csv")["city"].tolist() == table["city"].tolist()


# All at once

NUMBER_FORMS = (
    "{:.2f}",
    "{:,.2f}",
    "{:,.0f}",
    "{:.0f}",
    "{:.3f}",
    "{:,.0f} €",
    "${:,.2f}",
    "{:,.1f} kg",
    "CHF {:,.2f}",
)
DAY_FORMS = "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%y/%m/%d", "%d %b %Y", "%a, %B %d, %Y", "%d%b%y"


@pytest.mark.validation(every=3)
@pytest.mark.parametrize(
    "seed", [*range(60), *(pytest.param(k, marks=pytest.mark.slow) for k in range(60, 300))]
)
def test_a_random_table_in_everyday_formats_gives_its_values_or_names_the_cause(seed, tmp_path):
    random = np.random.default_rng(seed)
    size = random.choice([15, 40, 200])
    has_commas = random.random() < 0.4
    cells, truth = {}, {}
    for name in ("a", "b")[: random.integers(1, 3)]:
        form = random.choice([one for one in NUMBER_FORMS if not (has_commas and "$" in one)])
        digits = int(form[form.index("f}") - 1])
        truth[name] = np.exp(random.normal(random.uniform(3, 7.5), random.uniform(0.6, 1.5), size)).round(
            digits
        )
        cells[name] = [form.format(one).translate(SWAPPED if has_commas else {}) for one in truth[name]]
    start = pd.Timestamp(random.integers(1960, 2020), 1, 1)
    days = start + pd.to_timedelta(random.integers(random.choice([90, 700, 7000]), size=size), "D")
    cells["on"], truth["on"] = days.strftime(str(random.choice(DAY_FORMS))), days_of(days)
    wards = random.choice(["north", "süd"], size)
    cells["ward"] = [random.choice([str.lower, str.upper, str.title])(ward) for ward in wards]
    truth["ward=süd"] = 1.0 * (wards == "süd")
    separator = random.choice([";", "\t"] if has_commas else [",", ";", "\t"])
    text = pd.DataFrame(cells).to_csv(
        index=False, sep=separator, lineterminator=random.choice(["\n", "\r\n"])
    )
    title = "Sales\n\n" if random.random() < 0.3 else ""
    (tmp_path / "t.csv").write_bytes((title + text).encode(random.choice(["utf-8", "utf-8-sig", "utf-16"])))
    try:
        with warnings.catch_warnings(action="ignore"):
            found = TablePreparer(standardize=False).fit_transform(read_table(tmp_path / "t.csv"))
    except DataError as error:
        assert "`decimal=" in str(error) or "`date_order=" in str(error)  # noqa: PT017
        return
    for name, expected in truth.items():
        assert found[name].tolist() == pytest.approx(expected.tolist()), name
