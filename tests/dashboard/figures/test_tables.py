from crfcnv_dashboard.figures.tables import render_table


def test_a_table_has_row_headings_and_one_highlighted_row():
    assert render_table(["A", "B"], [["a", "1"], ["b", "<b>2</b>"]], highlighted_row=1) == (
        "<table><thead><tr><th>A</th><th>B</th></tr></thead><tbody>"
        "<tr><th>a</th><td>1</td></tr>"
        '<tr class="current"><th>b</th><td><b>2</b></td></tr>'
        "</tbody></table>"
    )
