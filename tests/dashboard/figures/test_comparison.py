from crfcnv_dashboard.figures.comparison import SeriesFigure


def test_a_tied_curve_is_wider_than_the_curves_drawn_over_it():
    figure = SeriesFigure("ties")
    xs = [0, 1, 2]
    figure.show({"crf": (xs, [0, 1, 1]), "cbs": (xs, [2, 2, 2]), "hmm": (xs, [0.5, 1, 1])})
    crf_width, cbs_width, hmm_width = figure.figure.select_one({"name": "ties-lines"}).data["width"]
    assert crf_width > hmm_width == cbs_width
    sizes = figure.figure.select_one({"name": "ties-points"}).data["size"]
    assert [size > min(sizes) for size in sizes] == [False, True, True, *[False] * 6]
