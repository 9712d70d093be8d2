# What a filter over a table gets on top of builtins.jq. cells.rs has the comparisons.

# An empty cell in a column of numbers is null, which jq would take for the least value.
def _min_by(f): min_by(f);
def min_by(f): [.[] | select([f] != [null])] | _min_by(f);
def min: min_by(.);

def IN(candidates): . as $value | any(candidates; _cells_equal(.; $value));
def IN(source; candidates): any(source; IN(candidates));

# A cell that became a number can still be searched and cut as the text that it was.
def _cell_text: if isnumber then tostring elif . == null then "" else . end;
def _text_test($pattern): test($pattern);
def test($pattern): _cell_text | _text_test($pattern);
def _text_test($pattern; $flags): test($pattern; $flags);
def test($pattern; $flags): _cell_text | _text_test($pattern; $flags);
def _text_startswith($prefix): startswith($prefix);
def startswith($prefix): _cell_text | _text_startswith($prefix);
def _text_endswith($suffix): endswith($suffix);
def endswith($suffix): _cell_text | _text_endswith($suffix);
def _text_ltrimstr($prefix): ltrimstr($prefix);
def ltrimstr($prefix): _cell_text | _text_ltrimstr($prefix);
def _text_rtrimstr($suffix): rtrimstr($suffix);
def rtrimstr($suffix): _cell_text | _text_rtrimstr($suffix);
def _text_split($separator): split($separator);
def split($separator): _cell_text | _text_split($separator);
def _text_sub($pattern; replacement): sub($pattern; replacement);
def sub($pattern; replacement): _cell_text | _text_sub($pattern; replacement);
def _text_gsub($pattern; replacement): gsub($pattern; replacement);
def gsub($pattern; replacement): _cell_text | _text_gsub($pattern; replacement);
