/* SPDX-License-Identifier: BSD-3-Clause */
/* An SVG with a row for each wire: latency on the left, bandwidth on the right, on log scales. */
#include <math.h>
#include <string.h>

#include "report.h"

#define PANEL_WIDTH 440
#define PANEL_HEIGHT 320
#define LEFT 56
#define RIGHT 24
#define TOP 52
#define BOTTOM 64
#define ROWS_MAX (WIRE_REMOTE + 1)
#define LEGEND_COLUMNS 3

struct panel {
	const struct figure *figures[SIZES_MAX];
	unsigned int count;
	double x_low, x_high; /* log2 of the size */
	double y_low, y_high; /* log10 of the value */
};

static const struct {
	const char *test, *title;
} columns[] = {
	{"latency", "One-way latency in microseconds (lower is better)"},
	{"bandwidth", "Bandwidth in Gb/s (higher is better)"},
};

static double
value_of(const struct figure *figure, unsigned int result)
{
	return figure->results[result].median.value[figure->test->metric];
}

/* Takes the first set-up on which the test ran on this wire. */
static struct panel
gather(const char *test, enum wire wire)
{
	struct panel panel = {.x_low = INFINITY, .y_low = INFINITY, .y_high = -INFINITY};
	unsigned int count;
	const struct figure *figure = report_figures(&count);

	for (; count > 0 && panel.count < SIZES_MAX; count--, figure++) {
		if (strcmp(figure->test->name, test) != 0 || figure->setup.wire != wire ||
		    figure->rounds == 0 ||
		    (panel.count > 0 &&
		     memcmp(&figure->setup, &panel.figures[0]->setup, sizeof(figure->setup)) != 0))
			continue;
		panel.figures[panel.count++] = figure;
		panel.x_low = fmin(panel.x_low, log2((double)figure->size) - 0.5);
		panel.x_high = fmax(panel.x_high, log2((double)figure->size) + 0.5);
		for (unsigned int i = 0; i < figure->count; i++) {
			panel.y_low = fmin(panel.y_low, floor(log10(value_of(figure, i))));
			panel.y_high = fmax(panel.y_high, floor(log10(value_of(figure, i))) + 1);
		}
	}
	if (isinf(panel.y_low)) /* every contender was skipped */
		panel.count = 0;
	return panel;
}

static double
x_of(const struct panel *panel, size_t size)
{
	return LEFT + (log2((double)size) - panel->x_low) / (panel->x_high - panel->x_low) *
			      (PANEL_WIDTH - LEFT - RIGHT);
}

static double
y_of(const struct panel *panel, double value)
{
	return TOP + (panel->y_high - log10(value)) / (panel->y_high - panel->y_low) *
			     (PANEL_HEIGHT - TOP - BOTTOM);
}

static void
draw_axes(FILE *file, const struct panel *panel, const char *title)
{
	char text[TEXT_MAX];

	fprintf(file, "<text x='%d' y='22' font-size='13' font-weight='bold'>%s</text>\n", LEFT,
		title);
	fprintf(file, "<text x='%d' y='39'>%s</text>\n", LEFT,
		format_setup(panel->figures[0], text));
	for (int decade = (int)panel->y_low; decade <= (int)panel->y_high; decade++) {
		double value = pow(10, decade), y = y_of(panel, value);

		fprintf(file, "<path d='M%d %.1fH%d' stroke='#ddd'/>", LEFT, y,
			PANEL_WIDTH - RIGHT);
		fprintf(file, "<text x='%d' y='%.1f' text-anchor='end'>%g</text>\n", LEFT - 6,
			y + 4, value);
	}
	for (unsigned int i = 0; i < panel->count; i++)
		fprintf(file, "<text x='%.1f' y='%d' text-anchor='middle'>%s</text>\n",
			x_of(panel, panel->figures[i]->size), PANEL_HEIGHT - BOTTOM + 16,
			format_size(panel->figures[i]->size, text));
}

/* A colour for each kind of contender, and dashes for the second of a kind. */
static void
draw_series(FILE *file, const struct panel *panel, unsigned int index)
{
	const struct result *result = &panel->figures[0]->results[index];
	const struct kind *kind = result->contender->kind;
	const char *colour = kind == &umsg_kind    ? "#0072b2"
			     : kind == &floor_kind ? "#777"
						   : "#d55e00";
	bool second = index > 0 && result[-1].contender->kind == kind;
	unsigned int x = LEFT + index % LEGEND_COLUMNS * 124;
	unsigned int y = PANEL_HEIGHT - BOTTOM + 34 + index / LEGEND_COLUMNS * 16;

	fprintf(file, "<path fill='none' stroke='%s' stroke-width='2'%s d='M%u %uh22", colour,
		second ? " stroke-dasharray='5 3'" : "", x, y);
	for (unsigned int i = 0; i < panel->count; i++)
		fprintf(file, "%c%.1f %.1f", i == 0 ? 'M' : 'L',
			x_of(panel, panel->figures[i]->size),
			y_of(panel, value_of(panel->figures[i], index)));
	fprintf(file, "'/>\n<text x='%u' y='%u'>%s</text>\n", x + 27, y + 4,
		result->contender->name);
	for (unsigned int i = 0; i < panel->count; i++)
		fprintf(file, "<circle cx='%.1f' cy='%.1f' r='2.5' fill='%s'/>\n",
			x_of(panel, panel->figures[i]->size),
			y_of(panel, value_of(panel->figures[i], index)), colour);
}

void
plot(FILE *file)
{
	struct panel panels[ROWS_MAX][2];
	int rows = 0;

	for (enum wire wire = WIRE_MEMIF; wire <= WIRE_REMOTE; wire++) {
		for (int column = 0; column < 2; column++)
			panels[rows][column] = gather(columns[column].test, wire);
		rows += panels[rows][0].count + panels[rows][1].count > 0;
	}
	fprintf(file,
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
		"font-family='sans-serif' font-size='11' fill='#222'>\n"
		"<rect width='100%%' height='100%%' fill='white'/>\n",
		2 * PANEL_WIDTH, rows * PANEL_HEIGHT);
	for (int row = 0; row < rows; row++) {
		for (int column = 0; column < 2; column++) {
			const struct panel *panel = &panels[row][column];

			if (panel->count == 0)
				continue;
			fprintf(file, "<g transform='translate(%d %d)'>\n", column * PANEL_WIDTH,
				row * PANEL_HEIGHT);
			draw_axes(file, panel, columns[column].title);
			for (unsigned int i = 0; i < panel->figures[0]->count; i++)
				if (panel->figures[0]->results[i].skipped == NULL)
					draw_series(file, panel, i);
			fputs("</g>\n", file);
		}
	}
	fputs("</svg>\n", file);
}
